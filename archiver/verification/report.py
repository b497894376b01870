"""What a verification found."""

from typing import Any, Literal

from msgspec import Struct, field

MOST_FAULTS_LISTED = 100
Result = Literal["passed", "failed", "not checked", "reported"]


class Verdict(Struct):
    summary: str = ""
    result: Result = "passed"
    faults: list[str] = []
    notes: list[str] = []
    facts: dict[str, Any] = {}

    def fail(self, fault: object) -> None:
        self.result = "failed"
        if len(self.faults) < MOST_FAULTS_LISTED and str(fault) not in self.faults:
            self.faults.append(str(fault))

    def conclude(self, summary: str) -> "Verdict":
        """Give the summary that holds if nothing failed."""
        count = len(self.faults)
        more = " or more" if count == MOST_FAULTS_LISTED else ""
        self.summary = f"{count}{more} fault{'s' * (count > 1)}." if count else summary
        return self


class Report(Struct):
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return all(verdict.result != "failed" for verdict in self.verdicts.values())
