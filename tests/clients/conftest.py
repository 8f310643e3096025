import pytest

from harness import databases


@pytest.fixture(scope="session")
def postgres_server():
    with databases.postgres(["timezone=UTC"]) as server:
        yield server


@pytest.fixture(params=["lochan", "postgres"])
def url(request):
    """An empty database. Each test runs on PostgreSQL too, which shows that what it expects is what that does."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_server").new().url
    lochan, instance = request.getfixturevalue("lochan"), request.getfixturevalue("instance")
    return f"postgresql://admin:{lochan.api.token}@127.0.0.1:{instance.pg_port}/{lochan.environment}"
