"""The status in Prometheus's text format. docs/operations.md lists the metrics."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from archiver.monitoring.status import Status

Value = float | datetime | None


class _Metrics:
    """Every series has the archive's path as a label, so that one host can report on several archives."""

    def __init__(self, archive: str) -> None:
        self.registry = CollectorRegistry()
        self._archive = archive

    def one(self, name: str, about: str, value: Value) -> None:
        self.several(name, about, [], [([], value)])

    def several(
        self, name: str, about: str, labels: Sequence[str], series: Iterable[tuple[Sequence[str], Value]]
    ) -> None:
        gauge = Gauge(f"archiver_{name}", about, ["archive", *labels], registry=self.registry)
        for label_values, value in series:
            # "Never" is 0 and not absent, so that a rule on the age fires for it too.
            number = value.timestamp() if isinstance(value, datetime) else value or 0
            gauge.labels(self._archive, *label_values).set(number)


def as_metrics(status: Status) -> str:
    metrics = _Metrics(status.archive)
    metrics.one("status_timestamp_seconds", "When these figures were read.", status.read_at)
    metrics.one("snapshot", "The number of the newest snapshot.", status.snapshot)
    for name, about, field in (
        ("job_last_success_timestamp_seconds", "When the job last succeeded; 0 if never.", "last_success"),
        ("job_last_attempt_timestamp_seconds", "When the job was last tried; 0 if never.", "last_attempt"),
        ("job_failures_in_a_row", "How often the job has failed since its last success.", "failures_in_a_row"),
    ):
        metrics.several(name, about, ["kind", "name"], [([j.kind, j.name], getattr(j, field)) for j in status.jobs])
    metrics.several(
        "job_has_problem",
        "1 if the job's last attempt failed or left something undone.",
        ["kind", "name"],
        [([job.kind, job.name], bool(job.problem)) for job in status.jobs],
    )
    metrics.several(
        "agent_last_complete_timestamp_seconds",
        "When the agent was last captured completely; 0 if never.",
        ["agent_id"],
        [([agent.agent_id], agent.last_complete) for agent in status.agents],
    )
    for name, about, counts in (
        ("backlog", "Calls and test runs that wait to be read again.", status.backlog),
        ("open_gaps", "Things that are known to be missed.", status.open_gaps),
    ):
        metrics.several(name, about, ["kind"], [([kind], count) for kind, count in counts.items()])
    if status.coverage:
        kinds = Counter(shortfall.kind for shortfall in status.coverage.shortfalls)
        about = "Findings of time that is not covered, or of something lacking, since the first snapshot."
        metrics.several("coverage_shortfalls", about, ["kind"], [([kind], count) for kind, count in kinds.items()])
    metrics.one("holds_in_force", "Legal holds that have not been released.", len(status.holds))
    metrics.one("damaged_files", "Files that are known to be damaged.", len(status.damage))
    metrics.one("lock_taken_timestamp_seconds", "When the writer took the lock; 0 if it is free.", status.locked_since)
    return generate_latest(metrics.registry).decode()
