"""Apache Iceberg's REST Compatibility Kit. docs/iceberg.md lists the tests that fail, with the reason for each."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pyspark

from harness import ROOT


def test_the_kit_fails_only_what_the_manual_lists(lochan, tmp_path):
    jars = Path(os.environ["LOCHAN_TEST_JARS"])
    properties = {
        "rck.local": "false",
        "rck.requires-namespace-create": "true",
        "rck.overrides-requested-location": "true",
        "uri": lochan.api.url,
        "warehouse": lochan.environment,
        "token": lochan.api.token,
        "java.io.tmpdir": tmp_path,
    }
    command = ["java", "-XX:TieredStopAtLevel=1", *(f"-D{name}={value}" for name, value in properties.items())]
    command += ["-cp", f"{jars}/kit/*:{Path(pyspark.__file__).parent}/jars/*"]  # Spark brings Hadoop, Avro and Jackson.
    command += ["org.junit.platform.console.ConsoleLauncher", "execute", "--details=none", f"--reports-dir={tmp_path}"]
    command += [
        f"--select-class=org.apache.iceberg.rest.RESTCompatibilityKit{part}Tests" for part in ("Catalog", "ViewCatalog")
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)

    tally, failed = Counter(), {}
    for case in ElementTree.parse(tmp_path / "TEST-junit-jupiter.xml").iter("testcase"):
        fault = next((each for each in case if each.tag in ("failure", "error")), None)
        tally["skipped" if case.find("skipped") is not None else "passed" if fault is None else "failed"] += 1
        if fault is not None:
            failed[case.get("name").partition("(")[0]] = " ".join(fault.get("message", "").split())[:300]
    assert tally["passed"] > 0, done.stdout + done.stderr
    manual = (ROOT / "docs/iceberg.md").read_text().partition("## The compatibility kit")[2]
    listed = set(re.findall(r"`([a-z]+[A-Z]\w+)`", manual))
    assert {name: message for name, message in failed.items() if name not in listed} == {}
    assert listed - failed.keys() == set()
    assert f"{tally['passed']} pass, {tally['failed']} fail and {tally['skipped']} are skipped" in manual
