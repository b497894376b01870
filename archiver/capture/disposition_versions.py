"""Reading a disposition's published versions."""

from archiver.bland import shapes
from archiver.bland.api import Bland
from archiver.bland.errors import BlandError
from archiver.bland.where import Where
from archiver.capture.record_keys import key_of
from archiver.capture.recorder import Recorder


async def read_versions(bland: Bland, recorder: Recorder, disposition: Where, full: bool) -> None:
    """They come newest first and never change, and pages are stored all at once, so a stored one ends the new ones."""
    page = await bland.versions(disposition, before=None)
    bodies = page.items
    while page.extra is not None and page.items:
        oldest = shapes.read(page.items[-1], shapes.Identified)
        stored = oldest and recorder.versions.get("disposition_version", key_of(*disposition, oldest.id))
        if stored and not stored.missing and not full:
            break
        page = await bland.versions(disposition, before=page.extra)
        if page.items and page.extra is not None and set(page.items) <= set(bodies):
            raise BlandError("Bland's list of versions does not advance from page to page.")
        bodies = bodies + page.items
    recorder.store_children("disposition_version", bodies, shapes.Identified, disposition, whole=page.extra is None)
