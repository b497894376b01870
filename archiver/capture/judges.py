"""Keeping the rubrics. A definition names a version of a judge, and only another route says what that asks."""

from collections import defaultdict

from archiver.bland import shapes
from archiver.bland.api import Bland
from archiver.bland.errors import ForbiddenError, NotFoundError
from archiver.bland.where import Where
from archiver.capture.changes import Item
from archiver.capture.failures import Failures
from archiver.capture.record_keys import key_of
from archiver.capture.recorder import Recorder
from archiver.capture.tasks import for_each

_KIND = "judge_version"
_GAP = "judge_unavailable"


class Judges:
    """Call `want` for each definition, and then `read`. A published version never changes, so each is read once."""

    def __init__(self, bland: Bland, recorder: Recorder, failures: Failures) -> None:
        self._bland = bland
        self._recorder = recorder
        self._failures = failures
        self._wanted: dict[Where, set[shapes.JudgeSource]] = defaultdict(set)

    def want(self, disposition: Where, body: bytes) -> None:
        """Takes the body of a version or a test run."""
        self._wanted[Where(disposition.agent_id)].update(shapes.definition_in(body).judges)

    async def read(self, workers: int) -> None:
        lacking = [
            (agent, judge_id, version_id)
            for agent, sources in self._wanted.items()
            for judge_id, version_id in sorted((str(each.judge_id), str(each.judge_version_id)) for each in sources)
            if not self._recorder.versions.get(_KIND, key_of(*agent, judge_id, version_id))
            if not self._recorder.gaps.is_open(_GAP, agent, version_id)
            or self._recorder.doubts.is_due(agent, version_id)
        ]
        await for_each(lacking, lambda names: self._read_one(*names), workers)

    async def _read_one(self, agent: Where, judge_id: str, version_id: str) -> None:
        recorder, reason = self._recorder, None
        with self._failures.attempt(f"the judge version {version_id}", agent):
            try:
                body = await self._bland.judge_version(agent.agent_id or "", judge_id, version_id)
            except (ForbiddenError, NotFoundError) as error:
                reason = error.reason or str(error)
            else:
                if shapes.read(body, shapes.Identified):
                    recorder.store(_KIND, [Item(key_of(*agent, judge_id, version_id), body, agent)])
                else:
                    reason = "its answer is no judge version"
            detail = reason and f"Bland does not give the rubric of judge version {version_id}: {reason}"
            recorder.doubts.set(_GAP, agent, detail, version_id)
