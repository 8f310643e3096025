"""Go's pgx, through the program in the folder pgx."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    # In a copy, because Go writes its go.sum beside the source.
    folder = shutil.copytree(Path(__file__).with_name("pgx"), tmp_path_factory.mktemp("go") / "pgx")
    command = [f"{os.environ['LOCHAN_TEST_GO']}/bin/go", "build", "-mod=mod", "-o", "program"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}, check=True)
    return folder / "program"


def test_pgx(program, url):
    done = subprocess.run([program, url], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines() == [
        "INSERT 0 1",
        '1 Zoë\'s 12.5 2031-05-05 01:02:03.45 +0000 UTC ["a b" ""]',
        "batch 3 [1 2 3]",
        "failed batch 23502 [1 2 3]",
        "copied 5000 3124375.00 4999",
        "DELETE 1",
        "open [1 3 6] [1 2 3]",
        "committed [1 3 6]",
    ]
