"""A measured figure beside its target, and the Markdown table of them."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.processes import Measurement


@dataclass(frozen=True)
class Result:
    work: str
    measured: str
    target: str = ""
    verdict: str = ""


def seconds(value: float) -> str:
    return f"{value:.3f} s" if value < 1 else f"{value:.2f} s" if value < 10 else f"{value:.1f} s"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def cost(work: str, measurement: Measurement) -> Result:
    """A figure with no target."""
    parts = [seconds(measurement.seconds), f"peak {megabytes(measurement.peak_bytes)}"]
    if measurement.requests:
        parts.append(f"{measurement.requests:,} requests")
        parts.append(f"simulator CPU {seconds(measurement.simulator_cpu_seconds)}")
    return Result(work, ", ".join(parts))


def faster(work: str, ours: float, theirs: float, *, times: float, than: str) -> Result:
    measured = f"{seconds(ours)} against {seconds(theirs)}: {theirs / ours:.2f} times as fast"
    return Result(work, measured, f"At least {times:g} times as fast as {than}", verdict(theirs >= ours * times))


def within(work: str, ours: float, reference: float, *, times: float, of: str) -> Result:
    measured = f"{seconds(ours)} against {seconds(reference)}: {ours / reference:.2f} times as long"
    target = f"No slower than {of}" if times == 1 else f"Within {times:g} times {of}"
    return Result(work, measured, target, verdict(ours <= reference * times))


def table_header() -> str:
    return _line(["Work", "Workload", "Measured", "Target", "Result"]) + "\n" + _line(["---"] * 5)


def table_row(workload: str, result: Result) -> str:
    return _line([result.work, workload, result.measured, result.target, result.verdict])


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
