"""The demo: a simulated organization changes while the real client takes snapshots of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from archiver.capture.snapshot import take_snapshot
from archiver.config import BlandSettings, load_config
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.errors import ArchiverError, UsageError
from archiver.export.plugins import load_plugins
from archiver.export.run import run_export
from archiver.export.scheduled import read_options
from archiver.export.selection import Selection
from archiver.repository.creation import initialize, write_default_config
from archiver.store import files
from archiver.store.log import Log, newest_number, refuse_inside_an_archive
from archiver.times import utc_now

_MARKER = ".archiver-demo"
SAMPLE = Selection(table="production_results", sample=25, seed="chosen by the auditor", redact=("text", "reviewers"))
_EXPORTS = {
    "audit_trail.csv": ("csv", Selection()),
    "audit_trail.jsonl": ("jsonl", Selection()),
    "report.html": ("html", Selection()),
    "bundle": ("bundle", Selection()),
    "sample-bundle": ("bundle", SAMPLE),
}


@dataclass(frozen=True)
class Demo:
    archive: Path
    disputed_call: str
    exports: list[str]


def run_demo(directory: Path, tell: Callable[[str], None]) -> Demo:
    _clear(directory)
    write_default_config(directory / "archive.toml")
    config = load_config(directory / "archive.toml")
    initialize(config)
    org = Organization(seed=7, now=utc_now() - timedelta(days=30))
    story = _Story(org)
    with Simulator(org) as api:
        config = replace(config, bland=BlandSettings(base_url=api.url))
        for what_happened, full in story.chapters():
            outcome = take_snapshot(config, org.api_key, full)
            if outcome.status != "complete":
                raise ArchiverError(f"The demo's snapshot failed: {outcome.problems[0].message}")
            counts = "{new:,} new, {changed:,} changed, {missing:,} missing".format_map(outcome.counts)
            tell(f"{what_happened}\n  snapshot {outcome.snapshot}{' (--full)' if full else ''}: {counts}")
            (directory / _MARKER).write_text(_head(config.archive))
    plugins = load_plugins()
    for output, (name, selection) in _EXPORTS.items():
        exporter, target = plugins.exporter(name), str(directory / "exports" / output)
        run_export(exporter, config.archive, config, target, selection, read_options(exporter, {}))
    return Demo(config.archive, story.disputed_call, list(_EXPORTS))


def _head(archive: Path) -> str:
    """Changes when anything but the demo takes a snapshot there."""
    return "" if newest_number(archive) is None else str(Log(archive).head.snapshot or "")


def _clear(directory: Path) -> None:
    """Only an earlier demo is replaced, and only the things that it made."""
    refuse_inside_an_archive(directory / _MARKER)
    marker = directory / _MARKER
    if files.names_in(directory) and not (marker.exists() and marker.read_text() == _head(directory / "archive")):
        raise UsageError(f"{directory} holds files that the demo did not make. Name a new or empty folder.")
    for name in ("archive", "archive.toml", "keys", *(f"exports/{output}" for output in _EXPORTS)):
        files.remove(directory / name)
    directory.mkdir(parents=True, exist_ok=True)
    marker.write_text("")


class _Story:
    def __init__(self, org: Organization) -> None:
        self._org = org
        self._reviewers = [org.add_member("Reviewer", letter) for letter in "ABC"]
        self._agent = org.add_agent("Front desk (simulated)")
        self._disposition = org.add_disposition(self._agent, key="call_review", name="Call review")
        self._calls = org.add_calls(self._agent, 400, over=timedelta(days=20))
        self.disputed_call = self._calls[-1]

    def chapters(self) -> Iterator[tuple[str, bool]]:
        """Each changes the organization, then says how, and whether a full snapshot follows."""
        org, agent, disposition, calls = self._org, self._agent, self._disposition, self._calls
        booked = org.value_ids(disposition)[0]
        first_run = org.add_test_run(disposition, calls[-120:])
        self._review(first_run, calls[-120:-1], corrections=70, days=24)
        org.now = utc_now() - timedelta(days=1)
        [unfinished] = org.add_calls(agent, 1, run="running")
        org.publish(disposition, rename={"outcome": "call_outcome"})
        second_run = org.add_test_run(disposition, calls[:60], status="running")
        yield "400 scored calls, and a test run that reviewers have corrected for weeks.", False

        for reviewer, explanation in zip(
            [*self._reviewers[:2], self._reviewers[0]],
            [
                "The engine misread the end of the call.",
                "Listened again: the engine was right.",
                "The calendar settles it.",
            ],
            strict=True,
        ):
            org.advance(timedelta(hours=1))
            org.correct(first_run, self.disputed_call, booked, explanation=explanation, by=reviewer)
        yield "Two reviewers disagree. Bland's rows show only the last revision.", False

        org.run_call(unfinished)
        org.finish_test_run(second_run)
        self._review(second_run, calls[:60], corrections=12, days=0.5)
        org.add_calls(agent, 25)
        yield "A running test run and a running production run finish; new calls arrive.", False

        job = org.start_backfill(disposition, org.now - timedelta(days=32), org.now - timedelta(days=28))
        org.advance_backfill(job)
        yield "A backfill scores old calls again, and overwrites their results in Bland.", False

        org.delete_call(next(call for _, call, _ in org.annotations))
        yield "A call is deleted in Bland. The archive keeps it, marked as missing.", True

    def _review(self, run: str, calls: list[str], corrections: int, days: float) -> None:
        org, random = self._org, self._org.content.random
        values = org.value_ids(self._disposition)
        for _ in range(corrections):
            org.advance(timedelta(days=days * random.uniform(0.1, 1.9) / corrections))
            [value] = random.choices(values, weights=[4, 8, 1, 2, 1, 1])
            org.correct(run, random.choice(calls), value, by=random.choice(self._reviewers))
