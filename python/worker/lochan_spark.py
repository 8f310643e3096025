"""The Spark driver of an asset with `engine: spark`. It talks with its worker through files in the current folder.

It names the query's columns in columns.json, waits for staging.json, and appends the rows to the table named there.
"""

import json
import os
import time
from pathlib import Path
from typing import Any

from pyspark.errors import PySparkException, UnknownException
from pyspark.sql import SparkSession, functions

CATALOG = "spark.sql.catalog.lochan"


def tell(name: str, text: str) -> None:
    Path("draft").write_text(text)
    Path("draft").rename(name)


def session(order: dict[str, Any]) -> SparkSession:
    settings = {
        "spark.sql.defaultCatalog": "lochan",
        CATALOG: "org.apache.iceberg.spark.SparkCatalog",
        f"{CATALOG}.type": "rest",
        f"{CATALOG}.uri": os.environ["LOCHAN_URL"],
        f"{CATALOG}.token": os.environ["LOCHAN_TOKEN"],
        f"{CATALOG}.token-refresh-enabled": "false",
        f"{CATALOG}.rest.auth.type": "oauth2",
        f"{CATALOG}.rest-metrics-reporting-enabled": "false",
        f"{CATALOG}.warehouse": os.environ["LOCHAN_ENV"],
        f"{CATALOG}.header.X-Iceberg-Access-Delegation": "remote-signing",
    }
    builder = SparkSession.builder.appName(f"lochan {order['asset']}")
    return builder.config(map=settings).getOrCreate()


def stage(spark: SparkSession, order: dict[str, Any]) -> None:
    java: Any = spark._jvm
    # Spark would run any other statement on the spot.
    spark._jsparkSession.sessionState().sqlParser().parseQuery(order["sql"])
    rows = spark.sql(order["sql"])
    iceberg = java.org.apache.iceberg
    tell("columns.json", iceberg.SchemaParser.toJson(iceberg.spark.SparkSchemaUtil.convert(rows._jdf.schema())))
    while not Path("staging.json").exists():
        time.sleep(0.02)
    staging = json.loads(Path("staging.json").read_text())
    if staging.get("above") is not None:
        name = next(each for each in rows.columns if each.lower() == staging["watermark"].lower())
        rows = rows.where(rows[f"`{name}`"] > functions.lit(staging["above"]).cast(rows.schema[name].dataType))
    rows.writeTo(staging["table"]).append()


def main() -> None:
    order = json.loads(Path("order.json").read_text())
    spark = session(order)
    outcome: dict[str, object] = {}
    try:
        stage(spark, order)
    except Exception as error:
        cause = getattr(error, "java_exception", None)
        outcome["error"] = str(error if cause is None else cause.toString()).split("\n\tat ")[0].strip()
        outcome["is_sql"] = isinstance(error, PySparkException) and not isinstance(error, UnknownException)
    tell("outcome.json", json.dumps(outcome))
    spark.stop()


if __name__ == "__main__":
    main()
