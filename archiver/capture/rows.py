"""Reading one test run: its rows, and every revision of each corrected cell."""

import asyncio

import msgspec

from archiver.bland import shapes
from archiver.bland.api import MOST_REVISIONS, Bland, exact_items
from archiver.bland.client import HEAD_START_SECONDS
from archiver.bland.errors import BlandError
from archiver.bland.vocabulary import FINISHED
from archiver.bland.where import Where
from archiver.capture.changes import Item
from archiver.capture.record_keys import key_of
from archiver.capture.recorder import Recorder
from archiver.capture.tasks import for_each
from archiver.index.versions import Versions

_BYTES_AT_ONCE = 1 << 20


class _Read(msgspec.Struct, omit_defaults=True):
    """The body of a `test_run_read` record, which is stored only once a test run's rows and revisions are."""

    run_seq: int
    """The version of the test run that they go with. A new `correctionCount` is a new version."""
    rows: int
    unfinished: bool
    kept_out_rows: int | None = None
    kept_out_revisions: int | None = None
    """Those of erased and expired calls. None in an archive that has no such call."""


def _last_read(versions: Versions, test_run: Where) -> _Read | None:
    """None unless it was of the newest stored version of the test run."""
    marker, stored = versions.get("test_run_read", key_of(*test_run)), versions.get("test_run", key_of(*test_run))
    read = msgspec.json.decode(marker.body, type=_Read) if marker and marker.body else None
    return read if read and stored and read.run_seq == stored.seq else None


def _in_slices(bodies: list[bytes]) -> list[list[bytes]]:
    """A page of long rows takes so long to store that the other requests would all end, and none begin."""
    at_once = max(1, len(bodies) // (1 + sum(map(len, bodies)) // _BYTES_AT_ONCE))
    return [bodies[at : at + at_once] for at in range(0, len(bodies), at_once)]


def is_read(versions: Versions, test_run: Where) -> bool:
    """Whether there is no reason to expect that its rows have changed since they were stored."""
    read = _last_read(versions, test_run)
    return read is not None and not read.unfinished


class RowReader:
    """A row shows only each cell's latest revision, so a cell with revisions that we lack has its history fetched."""

    def __init__(self, bland: Bland, recorder: Recorder, test_run: Where, workers: int, thorough: bool) -> None:
        """With `thorough`, histories are fetched even where every revision is stored."""
        self._bland = bland
        self._recorder = recorder
        self._where = test_run
        self._workers = workers
        self._thorough = thorough
        self._stored_revisions = recorder.versions.under("annotation", key_of(test_run.test_run_id))
        self._call_ids: set[str] = set()
        self._unidentified_rows = 0
        self._latest_by_cell: dict[Where, tuple[int, bytes]] = {}
        self._shown_revisions: set[str] = set()
        """The keys of those that Bland gave, or has no way to give."""
        self._erased_call_ids: set[str] = set()
        self._erased_revisions = 0
        self._left_out = 0
        """Revisions that are not stored, and that are recent enough to be in a history."""
        self._are_annotations_whole = True
        self._is_unfinished = False
        self._error: BlandError | None = None

    @property
    def _row_count(self) -> int:
        return len(self._call_ids) + self._unidentified_rows

    async def read(self, fields: shapes.TestRun) -> None:
        total = await self._read_pages()
        await for_each(list(self._latest_by_cell), self._read_cell, self._workers)
        if self._error:
            raise self._error
        if fields.status in FINISHED and self._row_count == total:
            total = max(total, fields.counted("caseCount") or 0)
        if self._row_count == total and not self._unidentified_rows:
            self._mark_absences()
        revisions = self._erased_revisions + sum(number for number, _ in self._latest_by_cell.values())
        if fields.correction_count not in (revisions, None):
            fields = await self._fetch_again(fields)
        self._compare("rows", total, self._row_count)
        self._compare("revisions", fields.correction_count, revisions)
        detail = f"Bland's histories lack {self._left_out} revisions that their numbers show to exist."
        self._recorder.doubts.set("count_mismatch", self._where, detail if self._left_out else None, "histories")
        self._note_the_read(fields, total)

    async def _read_pages(self) -> int:
        """Returns Bland's total of rows. If it moved, rows shifted between pages, and the largest will not match."""
        offset, totals, last_page = 0, [], None
        while True:
            bodies, total = await self._bland.rows(self._where, offset)
            before = self._row_count
            for some in _in_slices(bodies):
                self._store_rows(some)
                await asyncio.sleep(HEAD_START_SECONDS)
            offset += len(bodies)
            totals.append(total)
            if offset >= total or self._row_count == before or bodies == last_page:
                return int(max(totals))
            last_page = bodies

    def _store_rows(self, bodies: list[bytes]) -> None:
        recorder, items = self._recorder, []
        found = recorder.identify("test_row", bodies, shapes.Row, self._where)
        self._unidentified_rows += len(bodies) - len(found)
        for row, body in found:
            call_id = shapes.normal_call_id(row.call_id)
            self._call_ids.add(call_id)
            annotations = exact_items(body, "annotations")
            if recorder.erased.includes_row(self._where, call_id):
                self._erased_call_ids.add(call_id)
                erased = (shapes.read(annotation, shapes.Annotation) for annotation in annotations or [])
                self._erased_revisions += sum(annotation.revision for annotation in erased if annotation)
                self._is_unfinished |= recorder.erased.unknown_up_to is not None  # It may only be suspected.
                continue
            self._is_unfinished |= row.status not in FINISHED
            self._are_annotations_whole &= annotations is not None
            items.append(Item(key_of(self._where.test_run_id, call_id), body, self._where, call_id))
            if annotations:
                case = self._where._replace(call_id=call_id)
                for annotation, latest in self._identify(annotations, case):
                    self._latest_by_cell[case._replace(value_id=annotation.value_id)] = annotation.revision, latest
        recorder.store("test_row", items)

    def _identify(self, bodies: list[bytes], where: Where) -> list[tuple[shapes.Annotation, bytes]]:
        found = self._recorder.identify("annotation", bodies, shapes.Annotation, where)
        self._are_annotations_whole &= len(found) == len(bodies)
        return found

    async def _read_cell(self, cell: Where) -> None:
        latest, latest_body = self._latest_by_cell[cell]
        bodies, oldest_available = {latest: latest_body}, latest

        def key(number: int) -> str:
            return key_of(cell.test_run_id, cell.call_id, cell.value_id, number)

        earlier = (self._stored_revisions.get(key(n)) for n in range(max(1, latest - MOST_REVISIONS + 1), latest))
        if any(self._thorough or not stored or stored.missing for stored in earlier):
            try:
                history, truncated = await self._bland.revisions(cell)
            except BlandError as error:
                self._error = error  # The latest revision is stored all the same, as are the other cells.
            else:
                bodies |= {annotation.revision: body for annotation, body in self._identify(history, cell)}
                oldest_available = min(bodies) if truncated else 1
        self._latest_by_cell[cell] = max(bodies), latest_body
        self._shown_revisions.update(map(key, [*range(1, oldest_available), *bodies]))
        items = [Item(key(number), bodies[number], cell, cell.call_id) for number in sorted(bodies)]
        self._recorder.store("annotation", items)
        lacking = [n for n in range(1, max(bodies)) if n not in bodies and key(n) not in self._stored_revisions]
        self._left_out += sum(number > max(bodies) - MOST_REVISIONS for number in lacking)
        if not lacking or not self._error:
            detail = f"{len(lacking)} of {max(bodies)} revisions are not in the history that Bland gives."
            self._recorder.gaps.set("truncated_history", cell, detail if lacking else None)

    def _mark_absences(self) -> None:
        recorder, run_id = self._recorder, self._where.test_run_id
        shown_rows = {key_of(run_id, call_id) for call_id in self._call_ids}
        rows = recorder.versions.under("test_row", key_of(run_id))
        absent = [stored for key, stored in rows.items() if key not in shown_rows]
        recorder.mark_doubtfully_missing("test_row", self._where, absent)
        recorder.gaps.close_mended("test_row", self._where)
        recorder.gaps.close_mended("annotation", self._where)
        if self._are_annotations_whole:
            absent = [stored for key, stored in self._stored_revisions.items() if key not in self._shown_revisions]
            recorder.mark_doubtfully_missing("annotation", self._where, absent)

    async def _fetch_again(self, fields: shapes.TestRun) -> shapes.TestRun:
        """Someone may have made a correction since the test run was listed."""
        body, disposition = await self._bland.test_run(self._where), self._where._replace(test_run_id=None)
        for again in self._recorder.store_children("test_run", [body], shapes.TestRun, disposition, whole=False):
            self._is_unfinished |= again.status != fields.status
            return again
        return fields

    def _compare(self, topic: str, counted: int | None, shown: int) -> None:
        detail = f"Bland counts {counted} {topic} in this test run, but showed {shown}."
        self._recorder.doubts.set("count_mismatch", self._where, None if counted in (shown, None) else detail, topic)

    def _note_the_read(self, fields: shapes.TestRun, total: int) -> None:
        stored = self._recorder.versions.get("test_run", key_of(*self._where))
        assert stored
        unfinished = self._is_unfinished or fields.status not in FINISHED or fields.correction_count is None
        read = _Read(stored.seq, total, unfinished)
        if self._recorder.erased:
            read.kept_out_rows, read.kept_out_revisions = len(self._erased_call_ids), self._erased_revisions
        self._recorder.note("test_run_read", self._where, read)
