"""Python tasks under bubblewrap."""

import json
import os
import subprocess

from harness import Instance, Project
from harness.packages import locked

LOOKS = """
import json, os, pathlib, sys
from lochan import asset, output_dir

@asset(output="artifact")
def seen():
    facts = {{
        "data": os.path.exists({data!r}),
        "processes": len(list(pathlib.Path("/proc").glob("[0-9]*"))),
        "changes_packages": os.access(sys.prefix, os.W_OK),
    }}
    (output_dir() / "seen").write_text(json.dumps(facts))
    return output_dir() / "seen"
"""


def test_a_task_sees_only_its_own_files_or_does_not_run(tmp_path):
    works = (
        subprocess.run(
            ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"], check=False
        ).returncode
        == 0
    )
    own = Instance(tmp_path, RUN__SANDBOX="required")
    own.client = own.client.with_variables(PATH=os.environ["PATH"])
    with own:
        project = Project(own.client, tmp_path / "project")
        project.deploy(
            locked(tmp_path / "lock", []) | {"assets/gold/seen.py": LOOKS.format(data=str(own.data / "master.key"))}
        )
        (task,) = project.run(code=0 if works else 1)["tasks"]
        if not works:
            assert task["failure"]["code"] == "no_runtime"
            return
        own.client.run("data", "get-object", project.name, "seen")
    assert json.loads((own.client.home / "seen").read_text()) == {
        "data": False,
        "processes": 2,
        "changes_packages": False,
    }
