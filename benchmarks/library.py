"""The parts of the benchmarks that use the library, in a process of their own, on the archive in this folder."""

import os
import sys
from pathlib import Path

import archiver
from archiver.capture.snapshot import take_snapshot
from archiver.config import load_config
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository


def lengthen_log(entries: str) -> None:
    """Commit the last snapshot's entry again and again, as a quiet organization's cron job would."""
    config = load_config(Path("archive.toml"))
    with Repository.open(config.archive, KeyFiles(config)) as repository:
        capture = repository.log.head.capture
        assert capture
        while repository.log.head.number < int(entries):
            repository.begin_snapshot()
            repository.commit_snapshot(capture)
        repository.update_followers()


def snapshot_on_each_line() -> None:
    """Spares thousands of snapshots the start of a process each."""
    config = load_config(Path("archive.toml"))
    for _ in sys.stdin:
        print(take_snapshot(config, os.environ["BLAND_API_KEY"]).status, flush=True)


def read_table(name: str) -> None:
    with archiver.open_archive("archive") as archive:
        print(len(archive.table(name)))


def connect() -> None:
    with archiver.open_archive("archive", at=1) as archive:
        print(archive.connect().sql("SELECT count(*) FROM audit_trail").fetchall())


def read_coverage() -> None:
    with archiver.open_archive("archive") as archive:
        print(archiver.read_coverage(archive).headline)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
