"""The selection that an [[export]] entry of the config asks for."""

from msgspec.structs import replace

from archiver.config import Config, ScheduledExport, beside
from archiver.export.named_calls import calls_in
from archiver.export.selection import Selection
from archiver.store.log import Log


def with_listed_calls(export: ScheduledExport, config: Config) -> ScheduledExport:
    """With the ids of its `call_ids` file among its `calls`, so that increments start afresh when the list changes."""
    if not export.call_ids:
        return export
    listed = calls_in(beside(config.path, export.call_ids))
    return replace(export, calls=[*(export.calls or ()), *sorted(listed)])


def selection_of(export: ScheduledExport, log: Log, after_snapshot: int | None) -> Selection:
    return Selection(
        table=export.table,
        query=export.query,
        since=export.since,
        until=export.until,
        agents=tuple(export.agents or ()),
        dispositions=tuple(export.dispositions or ()),
        calls=tuple(export.calls or ()),
        after_snapshot=after_snapshot,
        sample=export.sample,
        seed=export.seed,
        redact=(export.redact,) if isinstance(export.redact, str) else tuple(export.redact or ()),
        # An export that failed from the day its call was erased would leave its last output, and the call, in place.
        calls_may_be_absent=bool(export.call_ids or (export.calls and log.head.last_erasure)),
    )
