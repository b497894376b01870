"""Timing a whole process, and driving the simulator's."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from benchmarks.workloads import Workload

REPOSITORY = Path(__file__).resolve().parent.parent

Command = Sequence[str | Path]


class BenchmarkError(Exception):
    """Something to be measured failed, or did less than the whole job."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    stdout: str
    requests: int = 0
    simulator_cpu_seconds: float = 0.0


def measure(command: Command, folder: Path, environment: Mapping[str, str] | None = None) -> Measurement:
    """Run a command to its end. It inherits no settings, so it cannot pick up a real key or a proxy.

    Linux counts the parent's peak memory towards a child's. Keep this process small: do heavy set-up,
    and anything that imports DuckDB or Arrow, in a child.
    """
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", **(environment or {})}
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            said = stderr.read().decode(errors="replace")[-2000:]
            raise BenchmarkError(f"`{' '.join(map(str, command))}` exited {process.returncode}:\n{said}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measurement(seconds, peak_bytes, stdout.read().decode(errors="replace"))


class SimulatorProcess:
    """A `benchmarks.prepared.PreparedSimulator` in a process of its own."""

    def __init__(self, workload: Workload) -> None:
        command = [sys.executable, "-m", "benchmarks.prepared", workload.name]
        self._process = subprocess.Popen(
            command, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        url, key, corrected_call = self._receive()
        self.environment = {"BLAND_BASE_URL": url, "BLAND_API_KEY": key}
        self.corrected_call: str = corrected_call

    def add_calls(self, count: int) -> None:
        self._ask("add_calls", count)

    def backfill(self) -> None:
        self._ask("backfill")

    def set_latency(self, seconds: float) -> None:
        self._ask("set_latency", seconds)

    def reset(self) -> None:
        self._ask("reset")

    def measure(self, command: Command, folder: Path, **environment: str) -> Measurement:
        """Run a command as a client of this simulator, and count what it asked of it."""
        _, cpu_before = self._ask("take_usage")
        measurement = measure(command, folder, self.environment | environment)
        requests, cpu_after = self._ask("take_usage")
        return replace(measurement, requests=requests, simulator_cpu_seconds=cpu_after - cpu_before)

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, *message: object) -> Any:
        print(json.dumps(message), file=self._process.stdin, flush=True)
        return self._receive()

    def _receive(self) -> Any:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return json.loads(line)
        raise BenchmarkError("The simulator stopped")
