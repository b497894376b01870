"""What a verification found.

A check has three outcomes: it passed, it failed, or it could not be made. The last is neither a success nor
a sign of tampering. What the user did not ask for is "not checked" or "reported", and decides nothing.
"""

from typing import Any, Literal

from msgspec import Struct, field

from archiver.errors import CheckFailedError, PartlyDoneError

MOST_FAULTS_LISTED = 100
Outcome = Literal["passed", "failed", "could not check"]
Result = Literal[Outcome, "not checked", "reported"]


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

    def could_not_check(self, why: object) -> Verdict:
        """A fault that was found before or after still stands."""
        if self.result in ("failed", "could not check"):
            if str(why) not in (self.summary, *self.notes):
                self.notes.append(str(why))
        else:
            self.result, self.summary = "could not check", str(why)
        return self

    def conclude(self, summary: str) -> Verdict:
        """Give the summary that holds if the check was made and nothing failed."""
        if count := len(self.faults):
            more = " or more" if count == MOST_FAULTS_LISTED else ""
            self.summary = f"{count}{more} fault{'s' * (count > 1)}."
        elif self.result != "could not check":
            self.summary = summary
        return self


class Report(Struct):
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    @property
    def outcome(self) -> Outcome:
        if self._with_result("failed"):
            return "failed"
        return "could not check" if self._with_result("could not check") else "passed"

    @property
    def ok(self) -> bool:
        return self.outcome == "passed"

    def raise_unless_ok(self) -> None:
        """CheckFailedError if a check failed, and otherwise PartlyDoneError if one could not be made."""
        if failed := self._with_result("failed"):
            raise CheckFailedError(f"Verification failed. {_next_step(failed)}")
        if unmade := self._with_result("could not check"):
            reasons = " ".join(dict.fromkeys(self.verdicts[name].summary for name in unmade))
            raise PartlyDoneError(f"No fault was found, but {', '.join(unmade)} could not be checked. {reasons}")

    def _with_result(self, result: Result) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.result == result]


def _next_step(failed: list[str]) -> str:
    if "chain" in failed:
        return (
            "Find out what happened. `archiver repair --from` a backup or a mirror puts back what is damaged or "
            "missing, and keeps the damaged files."
        )
    if failed == ["tables"]:
        return "The records are intact: find out who changed the tables, then run `archiver rebuild`."
    if failed == ["signer"]:
        return "Check that the signers file is the right one. If it is, do not rely on this copy."
    return "Keep this copy as it is, and compare it with another that passes `archiver verify`."
