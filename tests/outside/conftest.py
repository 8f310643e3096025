import psycopg
import pytest
from pyiceberg.catalog.rest import RestCatalog

from harness import databases
from harness.database_fronts import odbc_entry, rewriting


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


@pytest.fixture(scope="session")
def postgres_server():
    with databases.postgres(["wal_level=logical", "max_replication_slots=200"]) as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server(tmp_path_factory):
    with databases.mysql("mysql", tmp_path_factory.mktemp("mysql")) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server(tmp_path_factory):
    with databases.mysql("mariadb", tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    return postgres_server.new()


@pytest.fixture(params=["mysql", "mariadb"])
def mysql(request):
    return request.getfixturevalue(f"{request.param}_server").new()


@pytest.fixture(params=["postgres", "mysql", "mariadb"])
def database(request):
    return request.getfixturevalue(f"{request.param}_server").new()


@pytest.fixture
def oracle(postgres):
    """PostgreSQL through its ODBC driver, with the views of an ordinary Oracle user and a snapshot for each session."""
    postgres.run("""CREATE SCHEMA dictionary;
        CREATE TABLE dictionary.all_users AS SELECT 'dictionary' AS username, 'Y' AS oracle_maintained;
        CREATE TABLE dictionary.all_tables (owner text, table_name text, num_rows int)""")
    postgres.run(f"ALTER DATABASE {postgres.name} SET search_path = public, dictionary")
    settings = {
        "ALTER SESSION SET TIME_ZONE = 'UTC' NLS_NUMERIC_CHARACTERS = '.,'": (
            "SET default_transaction_isolation = 'repeatable read'"
        )
    }
    with rewriting(postgres, settings) as relayed:
        yield odbc_entry(relayed, "oracle")


@pytest.fixture
def mssql(postgres):
    """PostgreSQL through its ODBC driver, with the catalog of SQL Server."""
    postgres.run("""CREATE SCHEMA sys;
        CREATE TABLE sys.databases AS SELECT 'shop' AS name, 0 AS snapshot_isolation_state,
            1 AS is_read_committed_snapshot_on, 0 AS is_read_only;
        CREATE TABLE sys.partitions (object_id int, index_id int, "rows" int);
        CREATE FUNCTION db_name() RETURNS text RETURN 'shop';
        CREATE FUNCTION object_name(int) RETURNS text RETURN '';
        CREATE FUNCTION object_schema_name(int) RETURNS text RETURN ''""")
    return odbc_entry(postgres, "mssql")


@pytest.fixture
def port_url(instance, lochan):
    """The address of the test's environment on Lochan's PostgreSQL port, for a person or the administrator."""

    def of(person=None):
        name, token = (person.name, person.api.token) if person else ("admin", lochan.api.token)
        return f"postgresql://{name}:{token}@127.0.0.1:{instance.pg_port}/{lochan.environment}"

    return of


@pytest.fixture
def port(port_url):
    with psycopg.connect(port_url(), autocommit=True) as opened:
        yield opened
