"""What the file holds and withholds, hidden data included."""

import re
from datetime import UTC, datetime, timedelta

import pytest

import archiver
from archiver_html import coverage
from archiver_html.scope import Scope
from tests.project import run_cli
from tests.report.conftest import export

THEIR_WORDS = ["Other agent", "Other disposition", "Their dispute", "Their failure", "Their request"]


def filtered(story, *options):
    return export(story.project, *options, name="filtered.html").read_text(encoding="utf-8")


def found(texts, page):
    return [text for text in texts if text in page]


def theirs(story):
    return [*THEIR_WORDS, story.theirs.run, story.theirs.calls[0], "Named in a wide gap"]


def test_an_unfiltered_report_holds_both_agents(story):
    assert found(theirs(story), story.report.read_text(encoding="utf-8")) == theirs(story)


@pytest.mark.parametrize("option", ["agent", "disposition"])
def test_a_report_of_one_agent_or_disposition_discloses_nothing_of_another(story, option):
    page = filtered(story, f"--{option}", getattr(story.ours, option))
    assert found([*theirs(story), story.theirs.agent, story.theirs.disposition], page) == []
    assert "Our request" in page and "Zoë rang back" in page and page.count('<table class="rates">') == 1
    # The failure of a whole snapshot concerns every agent, so it is listed, without its text.
    assert page.count("More than this report covers") == 1 and "<b>0</b> open gaps" in page


def test_a_report_of_one_call_discloses_no_other_call_and_no_rates(story):
    page = filtered(story, "--call", story.ours.calls[0])
    assert found([*theirs(story), *story.ours.calls, "Our request"], page) == [story.ours.calls[0]]
    assert '<table class="rates">' not in page and "<b>8</b> corrections" in page


def test_a_report_of_one_call_lists_the_gaps_of_its_test_run(story):
    page = filtered(story, "--call", story.theirs.calls[0])
    assert "oldest corrections of an answer" in page and page.count("More than this report covers") == 2


def test_a_period_leaves_out_earlier_rows_with_their_gaps_and_rates(story):
    page = filtered(story, "--since", story.second_day)
    assert found(["The late one", "Typed", "Their dispute"], page) == ["The late one"]
    assert "not limited to the report&#x27;s period" in page and page.count('<table class="rates">') == 1


def test_a_period_does_not_name_a_call_through_an_open_gap_from_outside_it(story):
    page = filtered(story, "--since", "2999-01-01")
    assert found([*theirs(story), *story.ours.calls], page) == [] and "<b>0</b> corrections" in page
    assert "Reaches past the snapshot" in page


def test_an_increment_holds_only_what_came_after_its_snapshot(story):
    page = filtered(story, "--after-snapshot", 1)
    assert found(["The late one", "Typed", "Their dispute", story.theirs.calls[0]], page) == ["The late one"]


@pytest.mark.parametrize("option", [("--table", "gaps"), ("--query", "SELECT 1")])
def test_a_table_or_query_is_refused(project, option):
    result = project.run("export", "html", "--output", project.directory / "report.html", *option, code=2)
    assert "always shows the audit trail" in result.stderr and not (project.directory / "report.html").exists()


def test_with_no_trusted_key_the_report_does_not_claim_a_signer(story):
    page = run_cli("--archive", story.project.archive, "export", "html", "--output", "-").stdout
    assert "who signed them was not checked" in page and "headline good" not in page


def test_one_snapshot_gives_the_same_bytes_but_for_the_verdicts(project, seeded):
    def without_verdicts(page):
        return re.sub(rb'<ul class="checks">.*', b"", page)

    project.org.correct(*seeded.cell)
    project.snapshot_after(hours=1)
    first = export(project).read_bytes()
    elsewhere = project.spawn("export", "html", "--output", "-", env={"TZ": "Asia/Kolkata", "LANG": "C"})
    assert elsewhere.communicate()[0] == first
    project.org.correct(*seeded.cell)
    project.snapshot_after(days=3)
    assert without_verdicts(export(project, "--at", 1).read_bytes()) == without_verdicts(first)


def timeline_of(project, count, finished_at):
    """Taking 100,000 snapshots is too slow for a test, so a view of them stands in for the archive's."""
    with archiver.open_archive(project.archive) as archive:
        scope = Scope(archiver.Export(archive, "-", archiver.Selection()))
        archive.sql("FROM snapshots")
        archive.execute(f"""
            CREATE OR REPLACE VIEW snapshots AS
            SELECT n + 1 AS snapshot, 'complete' AS status, finished_at, finished_at AS started_at
            FROM (SELECT n, TIMESTAMPTZ '{datetime(2026, 1, 1, tzinfo=UTC)}' + {finished_at} AS finished_at
                FROM range({count}) AS t(n))
        """)
        return coverage.timeline(scope, archiver.read_coverage(archive))


def marks(timeline, lane):
    drawn = re.search(f'class="lane {lane}">(.*?)</svg>', timeline)[1]
    return [(float(x), float(width)) for x, width in re.findall(r'x="([\d.]+)%" width="([\d.]+)%"', drawn)]


def test_five_snapshots_in_a_second_are_five_marks(project):
    timeline = timeline_of(project, 5, "to_milliseconds(200 * n)")
    assert [x for x, _ in marks(timeline, "complete")] == [0, 25, 50, 75, 100]
    assert "00:00:00.200" in timeline and marks(timeline, "outage") == []


def test_a_year_of_snapshots_is_drawn_small_and_still_shows_a_short_outage(project):
    pauses = "to_hours(2 * (n >= 25000)::INT + 480 * (n >= 50000)::INT)"
    timeline = timeline_of(project, 100_000, f"to_minutes(5 * n) + {pauses}")
    step, span = timedelta(minutes=5), timedelta(minutes=5 * 99_999, hours=482)
    starts = [100 * 24_999 * step / span, 100 * (49_999 * step + timedelta(hours=2)) / span]
    assert [x for x, _ in marks(timeline, "outage")] == pytest.approx(starts, abs=0.01)
    assert len(marks(timeline, "complete")) == 2 and "100,000 snapshots" in timeline
