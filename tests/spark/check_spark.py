"""Real PySpark on a Parquet export. `make spark` runs this; its name keeps it out of `make test`."""

import json
import os
import subprocess
from datetime import timedelta

import pytest

import archiver
from tests.project import ROOT

SETTINGS = ("spark.ui.enabled=false", "spark.driver.bindAddress=127.0.0.1", "spark.driver.host=127.0.0.1")
READ_EVERY_TABLE = """
import json, os, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
frames = {name: spark.read.parquet(f"{sys.argv[1]}/{name}") for name in os.listdir(sys.argv[1])}
print(json.dumps({name: [len(frame.collect()), frame.dtypes] for name, frame in frames.items()}))
"""


@pytest.fixture
def dataset(project, org, seeded, tmp_path):
    org.add_calls(seeded.agent, 30, over=timedelta(days=80))
    for number in range(53):
        org.correct(*seeded.cell, by=seeded.reviewers[number % 2], explanation="Zoë 予約")
    project.snapshot()
    org.advance_backfill(org.start_backfill(seeded.disposition, None, None))
    project.snapshot("--full")
    project.run("export", "parquet", "--all", "--output", tmp_path / "dataset")
    return tmp_path / "dataset"


def run_spark(folder, *arguments):
    python = os.environ["SPARK_PYTHON"]
    submit = " ".join(f"--conf {setting}" for setting in (*SETTINGS, "spark.sql.shuffle.partitions=2"))
    environment = {
        "PYSPARK_PYTHON": python,
        "PYSPARK_SUBMIT_ARGS": f"--master local[2] {submit} pyspark-shell",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "TZ": "Asia/Kolkata",
    }
    done = subprocess.run(
        [python, *arguments], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_spark_gives_the_same_answers_as_archiver_sql(project, dataset, tmp_path):
    answers = run_spark(tmp_path, ROOT / "examples" / "spark_audit.py", dataset, "--json")
    assert len(answers) == 5
    for answer in answers:
        assert answer["rows"], answer["question"]
        # Spark has JSON values as their text.
        decoded = [
            {name: json.loads(cell) if name.endswith("_value") and cell else cell for name, cell in row.items()}
            for row in answer["rows"]
        ]
        assert decoded == project.sql(answer["query"]), answer["question"]


def test_spark_reads_every_table_with_its_types(project, dataset, tmp_path):
    [read] = run_spark(tmp_path, "-c", READ_EVERY_TABLE, dataset)
    with archiver.open_archive(project.archive) as archive:
        assert {name: count for name, (count, _) in read.items()} == {
            t: len(archive.table(t)) for t in archive.tables()
        }
    types = dict(read["production_results"][1])
    expected = {"created_at": "timestamp", "value": "string", "snapshot": "bigint", "call_created_month": "string"}
    assert {name: types[name] for name in expected} == expected
