"""What scenarios share: a simulator for each workload, and the runs that several of them compare with."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from benchmarks.processes import REPOSITORY, BenchmarkError, Measurement, SimulatorProcess
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Settings:
    archiver: Path
    dlt_python: Path
    scratch: Path
    repeats: int
    seconds: float
    """Once a measurement has taken this long, it is not repeated again."""


@dataclass(frozen=True)
class Capture:
    """A first run: where it left its output, what it cost, and the bytes that it stored."""

    folder: Path
    cost: Measurement
    stored_bytes: int


@dataclass(frozen=True)
class FirstRuns:
    """The same first run by each of the three, timed in turns."""

    ours: Capture
    floor: Measurement
    dlt: Capture


class Bench:
    """One workload. Each costly thing is made when a scenario first asks for it, and then kept."""

    def __init__(self, workload: Workload, settings: Settings, others: Callable[[Workload], Bench]) -> None:
        self.workload = workload
        self.settings = settings
        self.at = others
        self._simulator: SimulatorProcess | None = None

    @property
    def simulator(self) -> SimulatorProcess:
        if self._simulator is None:
            print(f"Preparing the {self.workload.name} workload", file=sys.stderr)
            self._simulator = SimulatorProcess(self.workload)
        return self._simulator

    def close(self) -> None:
        if self._simulator:
            self._simulator.stop()

    def folder(self) -> Path:
        return Path(mkdtemp(prefix=f"{self.workload.name}-", dir=self.settings.scratch))

    def repeat(self, run: Callable[[], Measurement]) -> Measurement:
        """The median time and the highest peak of several runs."""
        return self.in_turns(run)[0]

    def in_turns(self, *runs: Callable[[], Measurement]) -> list[Measurement]:
        """As `repeat`, for things to be compared: a machine whose speed drifts then slows them all alike."""
        rounds: list[list[Measurement]] = []
        for _ in range(self.settings.repeats):
            rounds.append([run() for run in runs])
            if sum(one.seconds for one in chain(*rounds)) >= self.settings.seconds:
                break
        return [_summary(repeats) for repeats in zip(*rounds, strict=True)]

    # The archiver

    def archiver(self, folder: Path, *arguments: str) -> Measurement:
        return self.simulator.measure([self.settings.archiver, *arguments], folder)

    def library(self, folder: Path, *arguments: str) -> Measurement:
        """Run a function of benchmarks.library."""
        command = [sys.executable, "-m", "benchmarks.library", *arguments]
        return self.simulator.measure(command, folder, PYTHONPATH=str(REPOSITORY))

    def time(self, *arguments: str) -> Measurement:
        """Repeat a command on the shared archive. One that changes what is stored needs `copy_of_archive`."""
        return self.repeat(self.command(*arguments))

    def command(self, *arguments: str) -> Callable[[], Measurement]:
        return partial(self.archiver, self.first_snapshot.folder, *arguments)

    @cached_property
    def first_snapshot(self) -> Capture:
        """That of `first_runs` if it was made, so that every ratio goes by one figure."""
        return self.first_runs.ours if "first_runs" in vars(self) else self.capture()

    def capture(self) -> Capture:
        """Take a first snapshot into a new archive."""
        folder = self.folder()
        return self._checked_capture(folder, self.repeat(partial(self._snapshot_afresh, folder)))

    def _snapshot_afresh(self, folder: Path) -> Measurement:
        _empty(folder)
        self.archiver(folder, "init")
        return self.archiver(folder, "snapshot")

    def _checked_capture(self, folder: Path, cost: Measurement) -> Capture:
        self.check_archive(folder, self.workload.calls)
        files = (folder / "archive").rglob("*")
        return Capture(folder, cost, sum(path.stat().st_size for path in files if path.is_file()))

    def copy_of_archive(self) -> Path:
        folder = self.folder()
        shutil.copytree(self.first_snapshot.folder, folder, dirs_exist_ok=True)
        # Neither flushing the copy nor noticing the move should be charged to the command timed next.
        os.sync()
        self.archiver(folder, "snapshot")
        return folder

    def check_archive(self, folder: Path, production_runs: int) -> None:
        _check_count("The archiver", self.count_runs(folder), production_runs)

    def count_runs(self, folder: Path) -> Measurement:
        return self.archiver(folder, "sql", "select count(*) from production_runs", "--format", "csv")

    # What it is compared with

    @cached_property
    def first_runs(self) -> FirstRuns:
        ours, empty, theirs = self.folder(), self.folder(), self.folder()

        def dlt_afresh() -> Measurement:
            _empty(theirs)
            return self._dlt(theirs)

        our_cost, floor, their_cost = self.in_turns(
            partial(self._snapshot_afresh, ours),
            partial(self._peer, Path(sys.executable), "benchmarks.floor", empty),
            dlt_afresh,
        )
        dlt = Capture(theirs, their_cost, (theirs / "bland.duckdb").stat().st_size)
        return FirstRuns(self._checked_capture(ours, our_cost), floor, dlt)

    def dlt_again(self) -> Callable[[], Measurement]:
        return partial(self._dlt, self.first_runs.dlt.folder)

    def _dlt(self, folder: Path) -> Measurement:
        if not self.settings.dlt_python.exists():
            raise BenchmarkError(f"{self.settings.dlt_python} is missing: see benchmarks/requirements.txt")
        return self._peer(self.settings.dlt_python, "benchmarks.dlt_peer", folder)

    def _peer(self, python: Path, module: str, folder: Path) -> Measurement:
        cost = self.simulator.measure(
            [python, "-m", module], folder, PYTHONPATH=str(REPOSITORY), RUNTIME__DLTHUB_TELEMETRY="false"
        )
        _check_count(module, cost, self.workload.calls)
        return cost


def _summary(runs: Sequence[Measurement]) -> Measurement:
    seconds, peak_bytes = median(one.seconds for one in runs), max(one.peak_bytes for one in runs)
    return replace(runs[-1], seconds=seconds, peak_bytes=peak_bytes)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()


def _check_count(who: str, measurement: Measurement, expected: int) -> None:
    """A time means nothing unless the whole job was done."""
    if measurement.stdout.split()[-1:] != [str(expected)]:
        raise BenchmarkError(f"{who} should have {expected} production runs, but said {measurement.stdout!r}")
