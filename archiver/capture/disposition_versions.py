"""Reading a disposition's published versions."""

from archiver.bland import shapes
from archiver.bland.api import Bland
from archiver.bland.errors import BlandError
from archiver.bland.where import Where
from archiver.capture.agents import Disposition
from archiver.capture.progress import DispositionProgress
from archiver.capture.record_keys import key_of
from archiver.capture.recorder import Recorder

KIND = "disposition_version"


async def read_versions(
    bland: Bland, recorder: Recorder, disposition: Disposition, progress: DispositionProgress, full: bool
) -> None:
    """Versions never change, and publishing one changes its disposition, so most snapshots need not ask."""
    where = disposition.where
    whole = full or recorder.doubts.is_due(where, KIND) or _has_missing(recorder, where, progress, disposition.seq)
    if whole or progress.versions_read_for != disposition.seq:
        await _read_pages(bland, recorder, where, whole)
        recorder.doubts.set("count_mismatch", where, _what_is_lacking(recorder, disposition), KIND)
        progress.versions_read_for = disposition.seq


def _has_missing(recorder: Recorder, where: Where, progress: DispositionProgress, seq: int) -> bool:
    """Whether the disposition has changed, as it does when it returns, while a version is marked missing."""
    versions = recorder.versions.under(KIND, key_of(*where)).values()
    return progress.versions_read_for != seq and any(stored.missing for stored in versions)


async def _read_pages(bland: Bland, recorder: Recorder, where: Where, whole: bool) -> None:
    """They come newest first, and pages are stored all at once, so a stored one ends the new ones."""
    page = await bland.versions(where, before=None)
    bodies = page.items
    while page.extra is not None and page.items:
        oldest = shapes.read(page.items[-1], shapes.Identified)
        if not whole and oldest and recorder.versions.get(KIND, key_of(*where, oldest.id)):
            break
        page = await bland.versions(where, before=page.extra)
        if page.items and page.extra is not None and set(page.items) <= set(bodies):
            raise BlandError("Bland's list of versions does not advance from page to page.")
        bodies = bodies + page.items
    recorder.store_children(KIND, bodies, shapes.Identified, where, whole=page.extra is None)


def _what_is_lacking(recorder: Recorder, disposition: Disposition) -> str | None:
    """Versions are numbered from 1, so the newest number says how many there are."""
    stored = recorder.stored_children(KIND, shapes.Version, disposition.where)
    shown = [version for version, record in stored if not record.missing]
    if disposition.published_version_id not in [None, *(version.id for version in shown)]:
        return "Bland's list of versions lacks the one that it says is published."
    newest = max((version.version_number for version in shown if type(version.version_number) is int), default=0)
    return f"Bland numbers versions up to {newest}, but showed {len(shown)}." if len(shown) < newest else None
