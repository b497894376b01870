"""A simulated Bland organization: its state, and the things that people and the engine do to it."""

from archiver.demo.organization.backfills import Backfills
from archiver.demo.organization.state import atomic
from archiver.demo.organization.test_runs import TestRuns


class Organization(Backfills, TestRuns):
    """Plain dicts in Bland's wire shape, the same for the same seed, time and changes.

    The dicts may be edited directly, even into nonsense: what owns what, and when each call was made,
    are kept apart from them. A request never sees half of a change made through a method.
    """

    @atomic
    def delete_call(self, call_id: str) -> None:
        """Its production runs, test rows and corrections go with it."""
        del self.calls[call_id]
        self.call_index.discard(call_id, self._call_times.pop(call_id))
        self.unlisted.discard(call_id)
        self.not_completed.discard(call_id)
        for disposition_id in self.dispositions:
            self.production_runs.pop((call_id, disposition_id), None)
        for cell in [cell for cell in self.annotations if cell[1] == call_id]:
            del self.annotations[cell]
        for run_id, rows in self.rows.items():
            if any(row.get("callId") == call_id for row in rows):
                rows[:] = [row for row in rows if row.get("callId") != call_id]
                self._count_test_run(run_id)
