"""Reading one test run: its rows, and every revision of each corrected cell."""

from dataclasses import dataclass, field

import msgspec

from archiver.bland import shapes
from archiver.bland.api import MOST_REVISIONS, Where, exact_items
from archiver.bland.errors import BlandError
from archiver.capture.recorder import Item, key_of
from archiver.capture.run import Run
from archiver.capture.tasks import for_each

_TRIES_AT_A_MISMATCH = 3


class _Read(msgspec.Struct):
    """Stored only once a run's rows and revisions are."""

    run_seq: int
    """The version of the test run that they go with. A new `correctionCount` is a new version."""
    rows: int
    unfinished: bool
    mismatches: int


def _last_read(run: Run, where: Where) -> _Read | None:
    """None unless it was of the version of the test run that is held now."""
    marker, held = (run.index.get(kind, key_of(*where)) for kind in ("test_run_read", "test_run"))
    read = marker and msgspec.json.decode(run.recorder.body(marker), type=_Read)
    return read if read and held and read.run_seq == held.seq else None


def is_settled(run: Run, where: Where) -> bool:
    read = _last_read(run, where)
    return read is not None and not read.unfinished and read.mismatches in (0, _TRIES_AT_A_MISMATCH)


@dataclass
class _Reader:
    run: Run
    where: Where
    thorough: bool
    calls: set[str] = field(default_factory=set)
    latest: dict[Where, tuple[int, bytes]] = field(default_factory=dict)
    shown: set[str] = field(default_factory=set)
    """Keys of the revisions that Bland gave, or has no way to give."""
    erased_revisions: int = 0
    unidentified_rows: int = 0
    annotations_whole: bool = True
    unfinished: bool = False
    error: BlandError | None = None

    def __post_init__(self) -> None:
        self.run_id = self.where.test_run_id
        self.held = self.run.index.under("annotation", key_of(self.run_id))

    async def read_pages(self) -> int:
        offset, totals = 0, []
        while True:
            bodies, total = await self.run.bland.rows(self.where, offset)
            before = len(self.calls) + self.unidentified_rows
            self._store_page(bodies)
            offset += len(bodies)
            totals.append(total)
            # A total that moved means that rows shifted between pages; the largest will not match.
            if offset >= total or len(self.calls) + self.unidentified_rows == before:
                return int(max(totals))

    def _store_page(self, bodies: list[bytes]) -> None:
        recorder, items = self.run.recorder, []
        found = recorder.identify("test_row", bodies, shapes.Row, self.where)
        self.unidentified_rows += len(bodies) - len(found)
        for row, body in found:
            call_id = shapes.normal_call_id(row.call_id)
            self.calls.add(call_id)
            annotations = exact_items(body, "annotations")
            if recorder.is_erased(call_id):
                erased = (shapes.read(annotation, shapes.Annotation) for annotation in annotations or [])
                self.erased_revisions += sum(annotation.revision for annotation in erased if annotation)
                continue
            self.unfinished |= row.status not in shapes.FINISHED
            items.append(Item(key_of(self.run_id, call_id), body, self.where, call_id))
            self.annotations_whole &= annotations is not None
            case = self.where._replace(call_id=call_id)
            for annotation, latest in self._identify(annotations or [], case):
                self.latest[case._replace(value_id=annotation.value_id)] = annotation.revision, latest
        self.run.store_items("test_row", items, self.where, whole=False)

    def _identify(self, bodies: list[bytes], where: Where) -> list[tuple[shapes.Annotation, bytes]]:
        found = self.run.recorder.identify("annotation", bodies, shapes.Annotation, where)
        self.annotations_whole &= len(found) == len(bodies)
        return found

    async def read_cell(self, cell: Where) -> None:
        newest, body = self.latest[cell]
        bodies, oldest_shown = {newest: body}, newest

        def key(number: int) -> str:
            return key_of(self.run_id, cell.call_id, cell.value_id, number)

        reachable = (self.held.get(key(number)) for number in range(max(1, newest - MOST_REVISIONS + 1), newest))
        if any(self.thorough or not held or held.missing for held in reachable):
            try:
                history, truncated = await self.run.bland.revisions(cell)
            except BlandError as error:
                self.error = error  # The latest revision is stored all the same, as are the other cells.
            else:
                bodies |= {annotation.revision: body for annotation, body in self._identify(history, cell)}
                oldest_shown = min(bodies) if truncated else 1
        self.latest[cell] = max(bodies), body
        self.shown.update(map(key, [*range(1, oldest_shown), *bodies]))
        items = [Item(key(number), bodies[number], cell, cell.call_id) for number in sorted(bodies)]
        self.run.recorder.store_list("annotation", items, self.held)
        lacking = [n for n in range(1, max(bodies)) if n not in bodies and key(n) not in self.held]
        if not lacking or not self.error:
            detail = f"{len(lacking)} of {max(bodies)} revisions are not in the history that Bland gives."
            self.run.recorder.set_gap("truncated_history", cell, detail if lacking else None)

    def mark_absences(self) -> None:
        recorder, shown_rows = self.run.recorder, {key_of(self.run_id, call_id) for call_id in self.calls}
        rows = self.run.index.under("test_row", key_of(self.run_id))
        recorder.mark_missing(held for key, held in rows.items() if key not in shown_rows)
        recorder.all_identified("test_row", self.where)
        recorder.all_identified("annotation", self.where)
        if self.annotations_whole:
            recorder.mark_missing(held for key, held in self.held.items() if key not in self.shown)


async def read_rows(run: Run, where: Where, fields: shapes.TestRun, thorough: bool) -> None:
    """With `thorough`, histories are fetched even where every revision is held."""
    reader = _Reader(run, where, thorough)
    total = await reader.read_pages()
    await for_each(list(reader.latest), reader.read_cell, run.workers)
    if reader.error:
        raise reader.error
    rows = len(reader.calls) + reader.unidentified_rows
    if rows == total and not reader.unidentified_rows:
        reader.mark_absences()

    revisions = reader.erased_revisions + sum(number for number, _ in reader.latest.values())
    if fields.correction_count not in (revisions, None):
        # Someone may have made a correction since the run was listed.
        body, disposition = await run.bland.test_run(where), where._replace(test_run_id=None)
        for again, _ in run.store_children("test_run", [body], shapes.TestRun, disposition, whole=False):
            reader.unfinished |= again.status != fields.status
            fields = again
    counts = {"rows": (total, rows), "revisions": (fields.correction_count, revisions)}
    mismatched = False
    for topic, (theirs, ours) in counts.items():
        differs = theirs not in (ours, None)
        mismatched |= differs
        detail = f"Bland counts {theirs} {topic} in this test run, but showed {ours}."
        run.recorder.set_gap("count_mismatch", where, detail if differs else None, topic)

    earlier, held = _last_read(run, where), run.index.get("test_run", key_of(*where))
    assert held
    mismatches = min((earlier.mismatches if earlier else 0) + 1, _TRIES_AT_A_MISMATCH) if mismatched else 0
    unfinished = reader.unfinished or fields.status not in shapes.FINISHED or fields.correction_count is None
    run.recorder.note("test_run_read", key_of(*where), where, _Read(held.seq, total, unfinished, mismatches))
