import pytest
from pyiceberg.catalog.rest import RestCatalog


@pytest.fixture
def connect(lochan, bucket):
    """PyIceberg on the test's environment, with keys of its own for a bucket."""

    def catalog(api=lochan.api, **properties):
        storage = {**bucket.options, **bucket.keys} if bucket else {}
        return RestCatalog(
            "lochan", **{"uri": api.url, "warehouse": lochan.environment, "token": api.token} | storage | properties
        )

    return catalog


@pytest.fixture
def catalog(connect):
    return connect()
