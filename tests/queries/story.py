"""Five snapshots of an eventful organization, with a copy of the simulator's state at each."""

from copy import deepcopy
from datetime import datetime, timedelta
from types import SimpleNamespace

HUGE = 147573952589676412927
AWKWARD_KEYS = {
    "booked": "call_id",
    "outcome": 'it\'s "quoted"; DROP VIEW agents --',
    "quoted_price": "$price $$ ${snapshots}",
    "summary": "Zoë 予約 FROM gaps",
    "topics": "STATUS",
    "callback": "record_seq",
}


def set_result(results, value_id, value):
    [result] = [result for result in results if result["valueId"] == value_id]
    result.pop("error", None)
    result.update(state="produced", value=value)


class Story:
    """`states[n]` is what Bland held when snapshot n was taken."""

    def __init__(self, project):
        self.project, self.org, self.states = project, project.org, {}
        self.org.now = self.org.now - timedelta(days=40)
        for chapter in (self._begin, self._redefine, self._backfill, self._redo_and_delete, self._finish_redo):
            chapter(self.org)
            assert project.snapshot_after(full=True, days=3).status == "complete"
            kept = ("production_runs", "test_runs", "rows", "annotations", "members", "versions", "calls")
            self.states[len(self.states) + 1] = SimpleNamespace(**{k: deepcopy(getattr(self.org, k)) for k in kept})

    def _correct(self, run, call, value_id, by, **options):
        self.org.advance(timedelta(minutes=1))
        return self.org.correct(run, call, value_id, by=by, **options)

    def _begin(self, org):
        self.a, self.b = self.reviewers = [org.add_member("Reviewer", letter) for letter in "AB"]
        self.agent, self.other_agent = org.add_agent(), org.add_agent()
        self.main = org.add_disposition(self.agent, key="call_review")
        self.awkward = org.add_disposition(self.other_agent, key="Odd's $key")
        org.publish(self.awkward, rename=AWKWARD_KEYS)
        self.calls = org.add_calls(self.agent, 12, over=timedelta(days=6))
        org.add_calls(self.other_agent, 4, over=timedelta(days=1))
        [self.finishing] = org.add_calls(self.agent, 1, run="running")
        org.add_calls(self.agent, 1, run="failed")
        self.values = dict(zip(AWKWARD_KEYS, org.value_ids(self.main), strict=True))
        booked, price = self.values["booked"], self.values["quoted_price"]

        org.advance(timedelta(hours=1))
        self.run = org.add_test_run(self.main, self.calls[:8], status="partial")
        self.late_run = org.add_test_run(self.main, self.calls[8:], status="running")
        self.disputed = self.calls[0]
        for by in (self.a, self.b, self.b):
            self._correct(self.run, self.disputed, booked, by)
        self._correct(self.run, self.disputed, self.values["outcome"], self.a)
        for by in (self.a, self.b):  # The second reviewer agrees with the first.
            self._correct(self.run, self.calls[1], price, by, value=5)
        for by, value in ((self.a, HUGE), (self.b, HUGE + 1)):
            self._correct(self.run, self.calls[2], price, by, value=value)
        for by, value in ((self.a, True), (self.b, 1), (self.a, "1"), (None, None)):
            self._correct(self.run, self.calls[3], booked, by, value=value, explanation="")
        self._correct(self.run, self.calls[4], booked, self.a, state="no_value")
        self._correct(self.run, self.calls[7], booked, self.a)  # The row that failed.
        agreed = org.production_runs[self.calls[5], self.main]["results"][0]["value"]
        self._correct(self.run, self.calls[5], booked, self.a, value=agreed)

    def _redefine(self, org):
        org.publish(self.main, rename={"outcome": "call_outcome"}, retype={"quoted_price": "string"}, drop=["summary"])
        self.twin = org.add_disposition(self.other_agent, key="call_review")
        [self.huge_call, *_] = org.add_calls(self.other_agent, 3)
        set_result(org.production_runs[self.huge_call, self.twin]["results"], org.value_ids(self.twin)[2], HUGE)
        org.add_calls(self.agent, 3)
        org.run_call(self.finishing)
        self._correct(self.run, self.disputed, self.values["booked"], self.a)
        self.overcorrected = self.calls[6]
        for turn in range(53):  # Bland shows only the newest 50.
            self._correct(self.run, self.overcorrected, self.values["booked"], self.reviewers[turn % 2])

    def _backfill(self, org):
        org.publish(self.main, rename={"topics": "summary"})
        window = [datetime.fromisoformat(org.calls[self.calls[at]]["created_at"]) for at in (0, 5)]
        org.advance_backfill(org.start_backfill(self.main, *window))
        set_result(org.production_runs[self.huge_call, self.twin]["results"], org.value_ids(self.twin)[2], HUGE + 1)
        org.finish_test_run(self.late_run)
        self.second_run = org.add_test_run(self.main, self.calls[:3])
        self._correct(self.second_run, self.disputed, self.values["outcome"], self.b)

    def _redo_and_delete(self, org):
        self.redone, self.deleted = self.calls[9], self.calls[4]
        org.run_call(self.redone, status="running")
        org.delete_call(self.deleted)
        self._correct(self.run, self.calls[1], self.values["topics"], self.b)

    def _finish_redo(self, org):
        org.run_call(self.redone)
