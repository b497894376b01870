"""One scenario for each target. To add one, write a generator of results under `@scenario`."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.processes import Measurement, measure
from benchmarks.results import Result, cost, faster, megabytes, verdict, within
from benchmarks.workloads import BASE, CONCURRENCY, TEN_TIMES, TINY, WIDE, Workload

LARGE = (BASE, WIDE, TEN_TIMES)
ALL = (TINY, *LARGE)
AGGREGATE = "select value_key, state, count(*) from production_results group by all"

Run = Callable[[Bench], Iterator[Result]]


@dataclass(frozen=True)
class Scenario:
    run: Run
    workloads: tuple[Workload, ...]


SCENARIOS: dict[str, Scenario] = {}


def scenario(*workloads: Workload) -> Callable[[Run], Run]:
    """Run the function on each of these workloads. Its name, with hyphens, is what `--only` selects."""

    def register(run: Run) -> Run:
        SCENARIOS[run.__name__.replace("_", "-")] = Scenario(run, workloads)
        return run

    return register


@scenario(*ALL)
def first_snapshot(bench: Bench) -> Iterator[Result]:
    runs = bench.first_runs
    ours, theirs = runs.ours.cost, runs.dlt.cost
    yield cost("First snapshot", ours)
    yield cost("Floor: httpx and `json`", runs.floor)
    yield cost("dlt, first run", theirs)
    yield within("First snapshot", ours.seconds, runs.floor.seconds, times=1.5, of="the floor")
    yield faster("First snapshot", ours.seconds, theirs.seconds, times=7, than="dlt")


@scenario(*ALL)
def full_unchanged(bench: Bench) -> Iterator[Result]:
    work = "`--full` with nothing changed"
    ours, theirs = bench.in_turns(bench.command("snapshot", "--full"), bench.dlt_again())
    yield cost(work, ours)
    yield faster(work, ours.seconds, theirs.seconds, times=8, than="dlt's second run")


@scenario(*ALL)
def nothing_new(bench: Bench) -> Iterator[Result]:
    work = "Snapshot with nothing new"
    ours, theirs = bench.in_turns(bench.command("snapshot"), bench.at(TINY).dlt_again())
    yield cost(work, ours)
    yield faster(work, ours.seconds, theirs.seconds, times=5, than="dlt on the tiny organization")


@scenario(TEN_TIMES)
def add_calls(bench: Bench) -> Iterator[Result]:
    ours, at_base = (snapshot_adding_calls(one, one.copy_of_archive()).seconds for one in (bench, bench.at(BASE)))
    yield within("Snapshot adding 1,000 calls", ours, at_base, times=1.3, of="the same at the base size")


@scenario(BASE, WIDE)
def latency(bench: Bench) -> Iterator[Result]:
    delay = 0.1
    bench.simulator.set_latency(delay)
    try:
        ours = bench.capture().cost
    finally:
        bench.simulator.reset()
    ideal = ours.requests * delay / CONCURRENCY
    formula = f"{ours.requests:,} requests at 100 ms, {CONCURRENCY} at once"
    yield within("First snapshot with 100 ms of latency", ours.seconds, ideal, times=1.2, of=formula)


@scenario(*LARGE)
def memory(bench: Bench) -> Iterator[Result]:
    def peak(work: str, measurement: Measurement) -> Result:
        size = measurement.peak_bytes
        return Result(f"Peak memory of {work}", megabytes(size), "Under 400 MB", verdict(size < 400e6))

    yield peak("the first snapshot", bench.first_snapshot.cost)
    folder = bench.copy_of_archive()
    commands = {
        "`snapshot --full`": ["snapshot", "--full"],
        "exporting `audit_trail`": ["export", "csv", "--output", "trail.csv"],
        "exporting `production_results`": [
            "export",
            "csv",
            "--table",
            "production_results",
            "--output",
            "results.csv",
        ],
        "`rebuild`": ["rebuild"],
        "`verify`": ["verify"],
        "`erase`": ["erase", "--call", bench.simulator.corrected_call, "--reason", "Benchmark", "--yes"],
    }
    for work, arguments in commands.items():
        yield peak(work, bench.archiver(folder, *arguments))


@scenario(*LARGE)
def disk(bench: Bench) -> Iterator[Result]:
    ours, theirs = bench.first_runs.ours.stored_bytes, bench.first_runs.dlt.stored_bytes
    measured = f"{megabytes(ours)} against {megabytes(theirs)}: {ours / theirs:.0%}"
    yield Result(
        "Size of the whole archive folder", measured, "At most 60% of dlt's database", verdict(ours <= 0.6 * theirs)
    )


@scenario(*LARGE)
def verify(bench: Bench) -> Iterator[Result]:
    yield from _whole_archive_pass(bench, "verify")


@scenario(*LARGE)
def rebuild(bench: Bench) -> Iterator[Result]:
    yield from _whole_archive_pass(bench, "rebuild")


@scenario(BASE, TEN_TIMES)
def history(bench: Bench) -> Iterator[Result]:
    ours, trivial = bench.in_turns(
        bench.command("history", bench.simulator.corrected_call), bench.command("sql", "select 1")
    )
    yield within("`history` of one call", ours.seconds, trivial.seconds, times=2, of='`sql "select 1"`')


@scenario(TINY)
def start_up(bench: Bench) -> Iterator[Result]:
    folder = bench.folder()
    ours, bare = bench.in_turns(
        lambda: measure([bench.settings.archiver, "--help"], folder),
        lambda: measure([sys.executable, "-c", "import click"], folder),
    )
    yield within("`archiver --help`", ours.seconds, bare.seconds, times=2, of="importing click")


@scenario(BASE, TEN_TIMES)
def other_commands(bench: Bench) -> Iterator[Result]:
    yield cost("`sql`, counting every result", bench.time("sql", AGGREGATE))
    yield cost("`export csv` of the audit trail", bench.time("export", "csv", "--output", "-"))
    folder = bench.first_snapshot.folder
    for exporter in ("html", "bundle", "duckdb"):
        yield cost(f"`export {exporter}`", bench.archiver(folder, "export", exporter, "--output", exporter))
    for command in ("snapshots", "plugins", "status", "status --prometheus", "checkpoint", "hold list", "diff 1 1"):
        yield cost(f"`{command}`", bench.time(*command.split()))
    bench.simulator.add_calls(0)  # It moves the simulator's clock on to now, which `doctor` checks.
    yield cost("`doctor`", bench.time("doctor"))
    folder, reason = bench.copy_of_archive(), ("--reason", "Benchmark")
    named = ("--call", bench.simulator.corrected_call)
    yield cost("`hold add`", bench.archiver(folder, "hold", "add", "case", *named, *reason, "--yes"))
    yield cost("`hold release`", bench.archiver(folder, "hold", "release", "case", *reason, "--yes"))


@scenario(BASE)
def python_api(bench: Bench) -> Iterator[Result]:
    folder = bench.first_snapshot.folder
    for work, arguments in {
        "Python: `production_results` as Arrow": ["read_table", "production_results"],
        "Python: `connect()` and one query": ["connect"],
        "Python: `read_coverage`": ["read_coverage"],
    }.items():
        yield cost(work, bench.repeat(partial(bench.library, folder, *arguments)))


def snapshot_adding_calls(bench: Bench, folder: Path, count: int = 1000) -> Measurement:
    held, added = int(bench.count_runs(folder).stdout.split()[-1]), 0

    def run() -> Measurement:
        nonlocal added
        added += count
        bench.simulator.add_calls(count)
        return bench.archiver(folder, "snapshot")

    try:
        measurement = bench.repeat(run)
    finally:
        bench.simulator.reset()
    bench.check_archive(folder, held + added)
    return measurement


def _whole_archive_pass(bench: Bench, command: str) -> Iterator[Result]:
    work, folder = f"`{command}`", bench.first_snapshot.folder
    on_one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), bench.settings.archiver, command]
    ours, confined = bench.in_turns(bench.command(command), lambda: measure(on_one_core, folder))
    yield cost(work, ours)
    yield within(work, ours.seconds, bench.first_snapshot.cost.seconds, times=0.5, of="the first snapshot")
    yield faster(f"{work} on every core", ours.seconds, confined.seconds, times=1.8, than="on one")
