"""Exports of large tables, beside a bare DuckDB COPY."""

import shutil
import sys
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.processes import BenchmarkError, Measurement, measure
from benchmarks.results import Result, cost, megabytes, verdict, within
from benchmarks.scenarios import scenario
from benchmarks.workloads import BASE, LONG_ANSWERS, MILLION, TEN_TIMES, WIDE, WORDY

COPY_FORMATS = {"csv": "csv", "jsonl": "json", "parquet": "parquet"}
BARE_COPY = """
import sys, duckdb
rows = "FROM production_results ORDER BY call_id, disposition_id, value_id"
with duckdb.connect("archive/archive.duckdb", read_only=True) as archive:
    print(archive.execute(f"COPY ({rows}) TO ? (FORMAT {sys.argv[1]})", [sys.argv[2]]).fetchone()[0])
"""
COUNT_DELTA_ROWS = "import deltalake; print(deltalake.DeltaTable('table').count())"


@scenario(MILLION)
def export_speed(bench: Bench) -> Iterator[Result]:
    for exporter in COPY_FORMATS:
        work = f"`export {exporter}` of `production_results`"
        ours, bare = _export(bench, exporter, "--table", "production_results"), _bare_copy(bench, exporter)
        yield within(work, ours.seconds, bare.seconds, times=2, of="a bare DuckDB `COPY` in the same order")
        peaks = f"{megabytes(ours.peak_bytes)}; the bare `COPY` takes {megabytes(bare.peak_bytes)}"
        yield Result(f"Peak memory of {work}", peaks, "Under 400 MB", verdict(ours.peak_bytes < 400e6))


@scenario(WIDE, TEN_TIMES)
def export_large(bench: Bench) -> Iterator[Result]:
    """Many rows and wide rows each strain a sort that has a memory budget."""
    for table in ("production_results", "test_results"):
        for exporter in COPY_FORMATS:
            yield cost(f"`export {exporter}` of `{table}`", _export(bench, exporter, "--table", table))
    yield cost("`export parquet --all`", _export(bench, "parquet", "--all"))
    yield cost("`export duckdb` of every table", _export(bench, "duckdb"))


@scenario(WORDY)
def export_large_values(bench: Bench) -> Iterator[Result]:
    for exporter in (*COPY_FORMATS, "duckdb", "delta", "html", "bundle"):
        yield bounded_memory(f"`export {exporter}` of the trail", _export(bench, exporter))


@scenario(LONG_ANSWERS)
def long_answers(bench: Bench) -> Iterator[Result]:
    yield bounded_memory("the first snapshot", bench.first_snapshot.cost)
    work, exported = "`export csv` of `production_results`", _export(bench, "csv", "--table", "production_results")
    yield bounded_memory(work, exported)
    yield cost(work, exported)


def bounded_memory(work: str, measurement: Measurement) -> Result:
    peak = measurement.peak_bytes
    return Result(f"Peak memory of {work}", megabytes(peak), "Under 400 MB", verdict(peak < 400e6))


@scenario(TEN_TIMES)
def export_delta(bench: Bench) -> Iterator[Result]:
    work, ours, at_base = "Delta update with 1,000 new calls", _delta_update(bench), _delta_update(bench.at(BASE))
    yield within(work, ours.seconds, at_base.seconds, times=1.5, of="the same at the base size")
    yield cost(work, ours)


def _export(bench: Bench, exporter: str, *selection: str) -> Measurement:
    def run() -> Measurement:
        folder = bench.folder()
        output = folder / ("tables" if "--all" in selection else f"rows.{exporter}")
        arguments = ["export", exporter, *selection, "--output", str(output)]
        measurement = bench.archiver(bench.first_snapshot.folder, *arguments)
        shutil.rmtree(folder)
        return measurement

    return bench.repeat(run)


def _bare_copy(bench: Bench, exporter: str) -> Measurement:
    folder, expected = bench.folder(), bench.workload.calls * bench.workload.values
    command = [sys.executable, "-c", BARE_COPY, COPY_FORMATS[exporter], str(folder / "rows")]
    measurement = bench.repeat(lambda: measure(command, bench.first_snapshot.folder))
    shutil.rmtree(folder)
    if measurement.stdout.split()[-1:] != [str(expected)]:
        raise BenchmarkError(f"The bare COPY should have written {expected} rows, but said {measurement.stdout!r}")
    return measurement


def _delta_update(bench: Bench) -> Measurement:
    folder = bench.copy_of_archive()
    export = ("export", "delta", "--table", "production_results", "--output", "table")
    bench.archiver(folder, *export)
    added = 0

    def run() -> Measurement:
        nonlocal added
        bench.simulator.add_calls(1000)
        added += 1000
        bench.archiver(folder, "snapshot")
        return bench.archiver(folder, *export)

    try:
        measurement = bench.repeat(run)
    finally:
        bench.simulator.reset()
    expected = (bench.workload.calls + added) * bench.workload.values
    counted = measure([sys.executable, "-c", COUNT_DELTA_ROWS], folder).stdout.strip()
    if counted != str(expected):
        raise BenchmarkError(f"The Delta table should have {expected} rows, but has {counted}")
    return measurement
