"""Whether erasure and expiry cost what they destroy, and not what is stored."""

import json
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.processes import BenchmarkError, Measurement
from benchmarks.results import Result, megabytes, verdict, within
from benchmarks.scenarios import scenario
from benchmarks.workloads import BASE, TEN_TIMES

NAMED_CALLS = 10_000
ERASE = ("erase", "--reason", "Benchmark", "--yes", "--json")


@scenario(TEN_TIMES)
def erase_one(bench: Bench) -> Iterator[Result]:
    work = "`erase` of one corrected call, and the next snapshot"
    ours, reference = bench.in_turns(lambda: _erase_one(bench), lambda: _erase_one(bench.at(BASE)))
    yield within(work, ours.seconds, reference.seconds, times=2.5, of="the same at the base size")
    yield _peak(work, ours)


@scenario(BASE, TEN_TIMES)
def erase_many(bench: Bench) -> Iterator[Result]:
    """The calls are spread over the whole archive, so every file has some."""
    work, folder = f"`erase` of {NAMED_CALLS:,} calls", bench.copy_of_archive()
    query = f"select call_id from calls order by md5(call_id) limit {NAMED_CALLS}"
    (folder / "ids.csv").write_text(bench.archiver(folder, "sql", query, "--format", "csv").stdout)
    ours = bench.archiver(folder, *ERASE, "--call-ids", "ids.csv")
    bench.check_archive(folder, bench.workload.calls - NAMED_CALLS)
    yield within(work, ours.seconds, bench.time("rebuild").seconds, times=2, of="`rebuild`")
    yield _peak(work, ours)


@scenario(TEN_TIMES)
def expire(bench: Bench) -> Iterator[Result]:
    """Three days of the large archive have as many calls as a month of the small one."""
    small_month, same_calls, month = _expire(bench.at(BASE), days=30), _expire(bench, days=3), _expire(bench, days=30)
    reference = "a month at the base size"
    yield within("`expire` of as many calls", same_calls.seconds, small_month.seconds, times=2.5, of=reference)
    yield within("`expire` of a month", month.seconds, small_month.seconds, times=10, of=reference)
    yield _peak("`expire` of a month", month)


def _erase_one(bench: Bench) -> Measurement:
    folder = bench.copy_of_archive()
    erasure = bench.archiver(folder, *ERASE, "--call", bench.simulator.corrected_call)
    snapshot = bench.archiver(folder, "snapshot")
    bench.check_archive(folder, bench.workload.calls - 1)
    peak_bytes = max(erasure.peak_bytes, snapshot.peak_bytes)
    return replace(erasure, seconds=erasure.seconds + snapshot.seconds, peak_bytes=peak_bytes)


def _expire(bench: Bench, days: int) -> Measurement:
    """Expire the oldest days."""
    folder = bench.copy_of_archive()
    (folder / "archive.toml").write_text(f'[retention]\nkeep = "{bench.workload.days - days}d"\n')
    expiry = bench.archiver(folder, "expire", "--yes", "--json")
    if not (expired := json.loads(expiry.stdout)["calls"]):
        raise BenchmarkError("Nothing expired")
    bench.check_archive(folder, bench.workload.calls - expired)
    return expiry


def _peak(work: str, measurement: Measurement) -> Result:
    size = measurement.peak_bytes
    return Result(f"Peak memory of {work}", megabytes(size), "Under 400 MB", verdict(size < 400e6))
