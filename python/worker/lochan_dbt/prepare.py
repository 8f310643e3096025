"""Runs once in a new environment, and stores there what dbt would otherwise work out for each project."""

import json
import pickle
import sys
import tempfile
from pathlib import Path

from dbt_common.clients import jinja

from lochan_dbt import orders, parsing, shortcuts

SAMPLE = {
    parsing.GIVEN: json.dumps({"env_vars": {}, "vars": {}, "schema": "main", "target": "dev"}),
    ".lochan/checksums.json": "{}",
    "dbt_project.yml": "name: sample",
    "models/m.sql": "select 1 as n",
    "seeds/s.csv": "n\n1",
    "models/m.yml": "models: [{name: m, columns: [{name: n, data_tests: [unique]}]}]",
    "models/s.yml": "sources: [{name: s, tables: [{name: t}]}]",
}


def main(file: Path) -> None:
    orders.install()
    with tempfile.TemporaryDirectory() as folder:
        for path, text in SAMPLE.items():
            Path(folder, path).parent.mkdir(exist_ok=True)
            Path(folder, path).write_text(text)
        macros = parsing.parsed(folder, None).manifest.macros.values()
    for macro in macros:
        jinja.get_template(macro.macro_sql, {})
        tree = jinja.parse(macro.macro_sql).set_environment(None)
        shortcuts.LEARNED["tree", macro.macro_sql] = pickle.dumps(tree)
    file.write_bytes(pickle.dumps(shortcuts.LEARNED))


if __name__ == "__main__":
    main(Path(sys.prefix, shortcuts.PREPARED))
