"""Tables over users' own files."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.tables


def parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def create(lochan, location, form="csv", name="bronze.t", code=0):
    return lochan.run("table", "create-external", name, "--location", location, "--format", form, code=code)


@pytest.mark.parametrize(
    ("form", "first", "second"),
    [
        ("csv", "id,name\n1,a\n", "NAME;ID\nb;2\n"),
        ("json", '{"id": 1, "name": "a"}\n', '{"name": "b", "id": 2}\n'),
        ("parquet", parquet(id=[1], name=["a"]), parquet(NAME=["b"], id=pa.array([2], pa.int32()))),
    ],
    ids=["csv", "json", "parquet"],
)
def test_files_are_listed_and_read_anew_for_each_query(lochan, api, files, form, first, second):
    folder = f"{files.root}/raw/sales"
    for name in ("a.data", "a.other", "below/a.data"):
        files.put(f"{folder}/{name}", first)
    create(lochan, "raw/sales/*.data", form)
    assert (lochan.table("bronze.t")["kind"], api.rows("FROM bronze.t")) == ("EXTERNAL", [(1, "a")])
    files.put(f"{folder}/b.data", second)
    assert api.rows("FROM bronze.t") == [(1, "a"), (2, "b")]
    files.put(f"{folder}/a.data", second)
    assert api.rows("SELECT count(*) FROM bronze.t") == api.rows("SELECT count(*) FROM bronze.t WHERE id = 2") == [(2,)]
    assert "external table" in api.failure("DELETE FROM bronze.t")["error_message"]


def test_nested_parquet_is_read_by_name(lochan, api, files):
    pairs = pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64()))
    files.put(f"{files.root}/raw/n/a", parquet(tags=[[{"x": 1}]], pairs=pairs))
    create(lochan, "raw/n/*", "parquet")
    assert api.rows("SELECT tags[1].x, pairs['k'] FROM bronze.t") == [(1, 1)]


def test_a_folder_belongs_to_one_table_and_lies_in_raw(lochan, files):
    files.put(f"{files.root}/raw/a/b/rows.csv", "n\n1\n")
    for location in ("raw/*.csv", "managed/x/*", "raw/../managed/*", "raw/*/rows.csv", "raw/a/**", "/raw/a/*"):
        assert "not a location" in create(lochan, location, code=8).stderr
    assert "No file matches" in create(lochan, "raw/a/*.csv", code=8).stderr
    create(lochan, "raw/a/b/*.csv")
    for location in ("raw/a/*", "raw/a/b/rows.csv", "raw/a/b/c/*"):
        create(lochan, location, name="bronze.u", code=7)


def test_policies_hold_and_a_misfit_quotes_nothing_hidden(lochan, team, files):
    files.put(f"{files.root}/raw/s/a.csv", "id,team\n1,red\n2,blue\n")
    create(lochan, "raw/s/*.csv")
    reader = team.person("ANALYST")
    team.row_filter(reader, "bronze.t", "team = 'red'")
    assert reader.api.rows("FROM bronze.t") == [(1, "red")]
    files.put(f"{files.root}/raw/s/b.csv", "id,team\ncanary,blue\n")
    assert "canary" in team.api.failure("FROM bronze.t")["error_message"]
    assert "canary" not in str(reader.api.failure("FROM bronze.t"))
