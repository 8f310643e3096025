#!/usr/bin/env bash
# run.sh FOLDER: copies this project into a new folder, makes its database and its lock there, and builds it.
# It needs lochan, uv and python3 on PATH, and a local instance that may read the folder.
set -euo pipefail
cp -r "$(dirname "${BASH_SOURCE[0]}")" "${1:?Name a new folder.}"
cd "$1"

python3 -c 'import sqlite3, sys; sqlite3.connect("gym.db").executescript(sys.stdin.read())' <gym.sql
lochan secret create gym --connection --value "url=sqlite://$PWD/gym.db"
uv lock --quiet
lochan build
lochan sql "FROM gold.churn_scores ORDER BY risk DESC LIMIT 5"
