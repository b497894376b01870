"""What each [[export]] entry of the config is called, and what is remembered of it."""

import hashlib
from pathlib import Path

import msgspec

from archiver.config import Config, ScheduledExport
from archiver.repository import job_history
from archiver.repository.job_history import ExportLabel, History

_JOB_PREFIX = "export-"
_FIRST_SETTINGS = (
    *("exporter", "output", "name", "incremental", "table", "query"),
    *("since", "until", "agents", "dispositions", "calls", "options"),
)


def name_of(export: ScheduledExport) -> str:
    return export.name or f"{export.exporter} to {export.output}"


def is_mirror(export: ScheduledExport) -> bool:
    return export.exporter == "mirror" or str(export.options.get("mirror")).lower() in ("true", "yes", "on", "1")


def follows_erasures(export: ScheduledExport) -> bool:
    """Whether running it takes out of its output what was erased."""
    return is_mirror(export) or export.exporter == "delta"


def identity_of(export: ScheduledExport) -> str:
    """An entry that selects or writes anything else starts afresh; one that is renamed does not.

    A setting that a later release added counts only where it is used, so that an upgrade sends nothing again.
    """
    given = msgspec.structs.asdict(msgspec.structs.replace(export, name=None))
    defaults = msgspec.structs.asdict(ScheduledExport(exporter="", output=""))
    settings = {key: value for key, value in given.items() if key in _FIRST_SETTINGS or value != defaults[key]}
    return hashlib.sha256(msgspec.json.encode(settings, order="sorted")).hexdigest()[:16]


def job_of(export: ScheduledExport) -> str:
    return _JOB_PREFIX + identity_of(export)


def label_of(export: ScheduledExport, config: Config) -> ExportLabel:
    return ExportLabel(name_of(export), str(config.path))


def export_histories(root: Path, config: Config | None) -> list[tuple[str, History]]:
    """Each scheduled export's name and history. Without a config, those that snapshots have run."""
    if config:
        return [(name_of(export), job_history.read_history(root, job_of(export))) for export in config.exports]
    return sorted(((h.export.name, h) for h in _recorded(root).values() if h.export), key=lambda pair: pair[0])


def forget_removed_exports(config: Config) -> None:
    """Those that another config schedules for the same archive stay."""
    scheduled = set(map(job_of, config.exports))
    for job, history in _recorded(config.archive).items():
        if job not in scheduled and history.export and history.export.config == str(config.path):
            job_history.forget(config.archive, job)


def _recorded(root: Path) -> dict[str, History]:
    jobs = [job for job in job_history.recorded_jobs(root) if job.startswith(_JOB_PREFIX)]
    return {job: job_history.read_history(root, job) for job in jobs}
