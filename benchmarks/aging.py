"""Whether an archive is as quick in its fifth year as on its first day."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.processes import REPOSITORY, BenchmarkError
from benchmarks.results import Result, cost, within
from benchmarks.scenarios import AGGREGATE, scenario, snapshot_adding_calls
from benchmarks.workloads import BASE, TINY

SNAPSHOTS = 2000
CALLS_PER_SNAPSHOT = 25
LOG_ENTRIES = 100_000


def _time_in_each(bench: Bench, folders: list[Path], *arguments: str) -> list[float]:
    runs = [partial(bench.archiver, folder, *arguments) for folder in folders]
    return [one.seconds for one in bench.in_turns(*runs)]


@scenario(TINY)
def long_log(bench: Bench) -> Iterator[Result]:
    short, long = bench.copy_of_archive(), bench.copy_of_archive()
    bench.library(long, "lengthen_log", str(LOG_ENTRIES))
    os.sync()
    for work, arguments in {
        "Snapshot with nothing new": ["snapshot"],
        "`status`": ["status"],
        "A query": ["sql", AGGREGATE],
    }.items():
        ours, reference = _time_in_each(bench, [long, short], *arguments)
        yield within(f"{work}, on {LOG_ENTRIES:,} entries", ours, reference, times=1.3, of="the same on a short log")
    yield cost(f"`verify`, on {LOG_ENTRIES:,} entries", bench.archiver(long, "verify"))


@scenario(TINY)
def many_snapshots(bench: Bench) -> Iterator[Result]:
    aged, at_once = bench.copy_of_archive(), bench.folder()
    try:
        _take_snapshots(bench, aged)
        bench.archiver(at_once, "init")
        bench.archiver(at_once, "snapshot")
        for folder in (aged, at_once):
            bench.check_archive(folder, bench.workload.calls + SNAPSHOTS * CALLS_PER_SNAPSHOT)
    finally:
        bench.simulator.reset()
    os.sync()
    ours, reference = _time_in_each(bench, [aged, at_once], "sql", AGGREGATE)
    yield within(
        f"A query after {SNAPSHOTS:,} snapshots", ours, reference, times=1.5, of="the same data captured in one"
    )
    ours = snapshot_adding_calls(bench, aged).seconds
    reference = snapshot_adding_calls(bench.at(BASE), bench.at(BASE).copy_of_archive()).seconds
    work = f"Snapshot adding 1,000 calls, after {SNAPSHOTS:,} snapshots"
    yield within(work, ours, reference, times=1.3, of="the same at the base size")


def _take_snapshots(bench: Bench, folder: Path) -> None:
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.library", "snapshot_on_each_line"],
        cwd=folder,
        env=bench.simulator.environment | {"PYTHONPATH": str(REPOSITORY)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as taker:
        assert taker.stdout
        for _ in range(SNAPSHOTS):
            bench.simulator.add_calls(CALLS_PER_SNAPSHOT)
            print(file=taker.stdin, flush=True)
            if taker.stdout.readline() != "complete\n":
                raise BenchmarkError("A snapshot was not complete")
