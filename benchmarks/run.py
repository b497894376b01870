"""Run the benchmarks and print a Markdown table. Exits 1 if any could not be measured."""

import argparse
import os
import platform
import sys
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import aging, comparing, evidence, exports, replication, request_counts, retention  # noqa: F401 - they register their scenarios
from benchmarks.bench import Bench, Settings
from benchmarks.processes import REPOSITORY, BenchmarkError, measure
from benchmarks.results import Result, table_header, table_row
from benchmarks.scenarios import SCENARIOS
from benchmarks.workloads import WORKLOADS, Workload


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", action="extend", choices=SCENARIOS, metavar="NAME", help="any of: %(choices)s")
    add("--workload", nargs="+", action="extend", choices=WORKLOADS, help="skip the other workloads")
    add("--repeats", type=int, default=5, help="the most runs of each measurement (default: %(default)s)")
    add("--seconds", type=float, default=20, help="stop repeating after this long (default: %(default)s)")
    add(
        "--archiver",
        type=Path,
        default=Path(sys.executable).with_name("archiver"),
        help="the command to time",
    )
    add("--dlt-python", type=Path, default=REPOSITORY / ".venv-bench/bin/python", help="a Python that has dlt")
    # Not the system's temporary folder, which may be in memory, where syncs cost nothing.
    add("--scratch", type=Path, default=REPOSITORY / ".bench", help="a folder on the disk to measure")
    return parser


def describe_method(settings: Settings) -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    software = f"{platform.system()}, Python {platform.python_version()}"
    if settings.dlt_python.exists():
        script = "from importlib.metadata import version; print(version('dlt'))"
        software += f", dlt {measure([settings.dlt_python, '-c', script], settings.scratch).stdout.strip()}"
    return (
        f"{models[0] if models else platform.machine()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB; "
        f"{software}.\nTimes are of whole processes: the median of up to {settings.repeats} runs, "
        f"stopping once they add up to {settings.seconds:g} s.\n"
    )


def main() -> int:
    parser = argument_parser()
    options = parser.parse_args()
    plan = [
        (name, workload)
        for name in options.only or SCENARIOS
        for workload in SCENARIOS[name].workloads
        if workload.name in (options.workload or WORKLOADS)
    ]
    if not plan:
        parser.error("none of those scenarios runs on those workloads")

    options.scratch.mkdir(parents=True, exist_ok=True)
    failed = False
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(dir=options.scratch))).absolute()
        # Not resolved: following a virtual environment's link to its Python would leave the environment.
        settings = Settings(
            options.archiver.absolute(), options.dlt_python.absolute(), scratch, options.repeats, options.seconds
        )

        @cache
        def bench(workload: Workload) -> Bench:
            return stack.enter_context(closing(Bench(workload, settings, bench)))

        print(describe_method(settings), table_header(), sep="\n", flush=True)
        for name, workload in plan:
            try:
                for result in SCENARIOS[name].run(bench(workload)):
                    print(table_row(workload.name, result), flush=True)
            except (BenchmarkError, FileNotFoundError) as error:
                failed = True
                print(error, file=sys.stderr)
                print(table_row(workload.name, Result(name, "", verdict="**failed**")), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
