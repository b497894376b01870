"""What goes to an auditor should cost what it cites, and not what the archive holds."""

from collections.abc import Callable, Iterator

from benchmarks.bench import Bench
from benchmarks.exports import bounded_memory
from benchmarks.processes import Measurement
from benchmarks.results import Result, cost, within
from benchmarks.scenarios import scenario
from benchmarks.workloads import BASE, TEN_TIMES_THE_CALLS, TINY, WORDY

SAMPLE = ("--table", "production_results", "--sample", "100", "--seed", "benchmark")
SNAPSHOTS_SINCE = 24


@scenario(TEN_TIMES_THE_CALLS)
def evidence_growth(bench: Bench) -> Iterator[Result]:
    for exporter in ("bundle", "html"):
        large, small = bench.in_turns(_export(bench, exporter), _export(bench.at(BASE), exporter))
        work = f"`export {exporter}`"
        yield within(work, large.seconds, small.seconds, times=2.5, of="the same corrections with a tenth of the calls")
        yield cost(work, large)


@scenario(TINY, BASE, TEN_TIMES_THE_CALLS)
def production_bundle(bench: Bench) -> Iterator[Result]:
    yield cost("`export bundle` of a sample of 100 production results", bench.repeat(_export(bench, "bundle", *SAMPLE)))
    folder, bundle = bench.first_snapshot.folder, str(bench.folder() / "bundle")
    bench.archiver(folder, "export", "bundle", *SAMPLE, "--output", bundle)
    yield cost("`verify` of that bundle", bench.time("verify", bundle, "--signers", "keys/allowed_signers"))


@scenario(BASE, WORDY)
def whole_bundle(bench: Bench) -> Iterator[Result]:
    """Of many rows at the base size, and of large ones in the other."""
    table = "audit_trail" if bench.workload is WORDY else "production_results"
    bundle = str(bench.folder() / "bundle")
    made = bench.command("export", "bundle", "--table", table, "--output", bundle)()
    yield bounded_memory(f"`export bundle` of `{table}`", made)
    yield bounded_memory("`verify` of that bundle", bench.time("verify", bundle, "--signers", "keys/allowed_signers"))


def _export(bench: Bench, exporter: str, *selection: str) -> Callable[[], Measurement]:
    folder = bench.first_snapshot.folder
    return lambda: bench.archiver(folder, "export", exporter, *selection, "--output", str(bench.folder() / exporter))


@scenario(TEN_TIMES_THE_CALLS)
def verify_in_parts(bench: Bench) -> Iterator[Result]:
    large, small = bench.in_turns(_since_yesterday(bench), _since_yesterday(bench.at(BASE)))
    work = f"`verify --since-checkpoint` after {SNAPSHOTS_SINCE} snapshots of 100 calls"
    yield within(work, large.seconds, small.seconds, times=1.5, of="that on a tenth of the calls")
    yield cost("`verify --slice 2/2`", bench.time("verify", "--slice", "2/2"))


def _since_yesterday(bench: Bench) -> Callable[[], Measurement]:
    folder = bench.copy_of_archive()
    (folder / "checkpoint").write_text(bench.archiver(folder, "checkpoint").stdout)
    for _ in range(SNAPSHOTS_SINCE):
        bench.simulator.add_calls(100)
        bench.archiver(folder, "snapshot")
    bench.simulator.reset()
    return lambda: bench.archiver(folder, "verify", "--since-checkpoint", "checkpoint")
