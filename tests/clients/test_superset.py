"""Apache Superset, through the REST API that its pages use."""

import json
import os
import secrets
import subprocess
from datetime import UTC, datetime
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import psycopg
import pytest

from harness import unique_name
from harness.buckets import free_port, serving


class Superset:
    def __init__(self, port, password):
        self.url, self.headers = f"http://127.0.0.1:{port}/api/v1", {"Content-Type": "application/json"}
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        token = self.call("/security/login", username="admin", password=password, provider="db")["access_token"]
        self.headers["Authorization"] = f"Bearer {token}"
        self.headers["X-CSRFToken"] = self.call("/security/csrf_token/")["result"]

    def call(self, path, method=None, **body):
        """By default a POST if there is a body, or else a GET."""
        request = Request(self.url + path, json.dumps(body).encode() if body else None, self.headers, method=method)
        try:
            with self.opener.open(request, timeout=120) as reply:
                return json.load(reply)
        except HTTPError as error:
            raise AssertionError(f"{path}: {error.code} {error.read().decode()}") from None


@pytest.fixture(scope="module")
def superset(tmp_path_factory):
    folder, port, password = tmp_path_factory.mktemp("superset"), free_port(), secrets.token_hex(12)
    program = f"{os.environ['LOCHAN_TEST_SUPERSET']}/bin/superset"
    variables = {"SUPERSET_HOME": str(folder), "SUPERSET_SECRET_KEY": secrets.token_hex(32)}
    person = ["--username=admin", f"--password={password}", "--firstname=A", "--lastname=B", "--email=a@example.com"]
    for words in (["db", "upgrade"], ["fab", "create-admin", *person], ["init"]):
        done = subprocess.run([program, *words], env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    with serving([program, "run", "--host", "127.0.0.1", "--port", str(port)], port, folder / "log", **variables):
        yield Superset(port, password)


@pytest.fixture
def database(superset, url):
    """Superset's id for a database with the table shop.trips and the view shop.fares."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA shop")
        connection.execute(
            "CREATE TABLE shop.trips (id bigint NOT NULL, city text, fare numeric(9,2), began timestamp)"
        )
        connection.execute("""INSERT INTO shop.trips VALUES
            (1, 'Oban', 99, '2031-04-30 23:59:59'), (2, 'Oban', 12.5, '2031-05-01'),
            (3, 'Oban', 2.25, '2031-05-31 12:00'), (4, 'Wick', 4, '2031-06-10'),
            (5, 'Ayr', 99, '2031-06-11'), (6, 'Wick', 99, '2031-07-01')""")
        connection.execute("CREATE VIEW shop.fares AS SELECT id, fare FROM shop.trips")
    assert superset.call("/database/test_connection/", sqlalchemy_uri=url) == {"message": "OK"}
    return superset.call("/database/", database_name=unique_name("shop"), sqlalchemy_uri=url)["id"]


def test_superset_browses_and_queries(superset, database):
    assert "shop" in superset.call(f"/database/{database}/schemas/")["result"]
    tables = superset.call(f"/database/{database}/tables/?q=(schema_name:shop)")["result"]
    assert {table["value"]: table["type"] for table in tables} == {"trips": "table", "fares": "view"}
    table = superset.call(f"/database/{database}/table_metadata/?schema=shop&name=trips")
    assert [column["longType"] for column in table["columns"][:3]] == ["BIGINT", "TEXT", "NUMERIC(9, 2)"]
    assert (table["indexes"], table["foreignKeys"]) == ([], [])
    sql = "SELECT city, count(*) AS n FROM trips WHERE city LIKE '%a%' GROUP BY 1"
    answer = superset.call("/sqllab/execute/", database_id=database, schema="shop", sql=sql)
    assert answer["data"] == [{"city": "Oban", "n": 3}]


@pytest.mark.parametrize(
    "source", [{"table_name": "trips"}, {"table_name": "own", "sql": "SELECT * FROM trips"}], ids=["table", "query"]
)
def test_superset_charts_by_time(superset, database, source, request):
    dataset = superset.call("/dataset/", database=database, schema="shop", **source)["id"]
    # In its SQLite file, Superset allows a dataset's name only once among all databases.
    request.addfinalizer(lambda: superset.call(f"/dataset/{dataset}", "DELETE"))
    columns = superset.call(f"/dataset/{dataset}")["result"]["columns"]
    assert [column["column_name"] for column in columns if column["is_dttm"]] == ["began"]
    query = {
        "columns": [
            {"columnType": "BASE_AXIS", "sqlExpression": "began", "label": "began", "timeGrain": "P1M"},
            "city",
        ],
        "metrics": [
            {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "fare"}, "label": "fares"}
        ],
        "filters": [
            {"col": "began", "op": "TEMPORAL_RANGE", "val": "2031-05-01 : 2031-07-01"},
            {"col": "city", "op": "IN", "val": ["Oban", "Wick"]},
        ],
        "orderby": [["city", True]],
        "row_limit": 100,
    }
    (chart,) = superset.call("/chart/data", datasource={"id": dataset, "type": "table"}, queries=[query])["result"]
    may, june = (datetime(2031, month, 1, tzinfo=UTC).timestamp() * 1000 for month in (5, 6))
    assert chart["data"] == [
        {"began": may, "city": "Oban", "fares": 14.75},
        {"began": june, "city": "Wick", "fares": 4},
    ]
