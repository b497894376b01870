"""Mirroring and restoring a long log, to a folder and to MinIO on loopback."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.aging import LOG_ENTRIES
from benchmarks.bench import Bench
from benchmarks.processes import REPOSITORY, BenchmarkError, measure
from benchmarks.results import Result, cost
from benchmarks.scenarios import scenario
from benchmarks.workloads import TINY
from tests.s3 import minio


@scenario(TINY)
def mirror_and_restore(bench: Bench) -> Iterator[Result]:
    project = bench.copy_of_archive()
    bench.library(project, "lengthen_log", str(LOG_ENTRIES))
    yield from _round_trip(bench, project, "a folder", ["mirror"], str(bench.folder()), {})

    program = shutil.which("minio", path=os.pathsep.join([str(REPOSITORY / ".tools/minio/bin"), os.environ["PATH"]]))
    if not program:
        raise BenchmarkError(f"MinIO is missing: {minio.HOW_TO_GET_IT}")
    with minio.running(program, bench.folder()) as port:
        aws = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": minio.USER,
            "AWS_SECRET_ACCESS_KEY": minio.PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        measure([sys.executable, "-c", "import boto3; boto3.client('s3').create_bucket(Bucket='bench')"], project, aws)
        yield from _round_trip(bench, project, "MinIO", ["s3", "--mirror"], "s3://bench/mirror", aws)


def _round_trip(
    bench: Bench, project: Path, place: str, exporter: list[str], address: str, environment: dict[str, str]
) -> Iterator[Result]:
    mirror, restored = ["export", *exporter, "--output", address], bench.folder()
    for work, arguments in {
        f"First mirror of {LOG_ENTRIES:,} entries to {place}": mirror,
        "The same, with nothing new": mirror,
        f"`restore` of {LOG_ENTRIES:,} entries from {place}": ["restore", address, str(restored)],
    }.items():
        os.sync()
        yield cost(work, measure([bench.settings.archiver, *arguments], project, environment))
    if (found := sum(1 for _ in restored.glob("log/*/*.entry"))) <= LOG_ENTRIES:
        raise BenchmarkError(f"Only {found:,} entries were restored")
    shutil.rmtree(restored)
