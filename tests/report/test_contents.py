"""What the file holds and withholds, hidden data included."""

import json
import re
from datetime import datetime, timedelta

import pytest

from archiver_html.coverage import GAP_KINDS
from tests.project import ROOT
from tests.report.conftest import export, organization_time, words

THEIR_WORDS = ["Other agent", "Other disposition", "Their dispute", "Their failure", "Their request", "Their case"]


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
    assert page.count("More than this report covers") == 1
    # Ours are about the call that Bland deleted. The third, a history that was cut short, is theirs.
    assert "<b>2</b> open gaps" in page and "oldest corrections of an answer" not in page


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
    assert "not limited to the report's period" in page and page.count('<table class="rates">') == 1


def test_a_period_does_not_name_a_call_through_an_open_gap_from_outside_it(story):
    page = filtered(story, "--since", "2999-01-01")
    assert found([*theirs(story), *story.ours.calls], page) == ["Their case"] and "<b>0</b> corrections" in page
    assert "Not covered from 2999-01-01" in page


def test_an_increment_holds_only_what_came_after_its_snapshot(story):
    page = filtered(story, "--after-snapshot", 1)
    assert found(["The late one", "Typed", "Their dispute", story.theirs.calls[0]], page) == ["The late one"]


@pytest.mark.parametrize("option", [("--table", "gaps"), ("--query", "SELECT 1")])
def test_a_table_or_query_is_refused(project, option):
    result = project.run("export", "html", "--output", project.directory / "report.html", *option, code=2)
    assert "always shows the audit trail" in result.stderr and not (project.directory / "report.html").exists()


def test_one_snapshot_gives_the_same_bytes_but_for_the_verdicts(project, seeded):
    def without_verdicts(page):
        return re.sub(rb'<ul class="checks">.*?</section>', b"", page, flags=re.DOTALL)

    project.org.correct(*seeded.cell)
    project.snapshot_after(hours=1)
    first = export(project).read_bytes()
    elsewhere = project.spawn("export", "html", "--output", "-", env={"TZ": "Asia/Kolkata", "LANG": "C"})
    assert elsewhere.communicate()[0] == first
    project.org.correct(*seeded.cell)
    project.snapshot_after(days=3)
    assert without_verdicts(export(project, "--at", 1).read_bytes()) == without_verdicts(first)


def test_a_sample_shows_the_rows_that_other_exporters_draw_and_says_so(story):
    options = ("--sample", 5, "--seed", "the auditor's seed")
    lines = story.project.run("export", "jsonl", "--output", "-", *options).stdout.splitlines()
    drawn = [json.loads(line)["record_hash"] for line in lines]
    hashes = story.project.column("SELECT record_hash FROM audit_trail WHERE record_hash IS NOT NULL")
    report = export(story.project, *options, name="sample.html")
    assert found(hashes, report.read_text(encoding="utf-8")) == found(hashes, drawn) != []
    assert "5 of 65 corrections, drawn with the seed the auditor's seed" in words(report, "header")


@pytest.mark.parametrize("kind", ["text", "reviewers"])
def test_redaction_reaches_every_section_and_leaves_the_rest(story, kind):
    private = {
        "text": ["Zoë rang back", "Their dispute", "Their failure", "Their request", "Their claim", "Their case"],
        "reviewers": ["Reviewer A", "reviewer.a@example.com", "Privacy officer", "Counsel"],
    }
    page = filtered(story, "--redact", kind)
    assert found(private.pop(kind), page) == [] and "<dt>Redacted</dt>" in page
    [kept] = private.values()
    assert found(kept, page) == kept


def test_a_hold_in_force_is_shown_and_a_released_one_is_not(story):
    assert "Their case Their claim Counsel Calls of 1 agent" in words(story.report)
    assert "Settled" not in words(story.report)


def test_expiry_is_told_apart_from_erasure(project, seeded):
    project.org.correct(*seeded.cell)
    project.snapshot_after(hours=1)
    project.org.advance(timedelta(days=400))
    kept = project.org.add_calls(seeded.agent, 2)
    project.org.correct(project.org.add_test_run(seeded.disposition, kept), kept[0], seeded.values[0])
    project.snapshot_after(hours=1)
    project.configure('[retention]\nkeep = "180d"\n')
    with organization_time(project):
        project.run("expire", "--yes")
    report = export(project)
    assert "0 calls erased 20 calls expired" in words(report, "div.figures")
    assert "expired calls" in words(report, "div.headline") and "erased" not in words(report, "div.headline")
    assert "Keep for 180d" in words(report) and "Expiry took tested calls out of these rates" in words(report)


def test_a_reviewer_whose_name_was_erased_is_mentioned_and_goes_by_an_id(corrected, seeded):
    corrected.run("erase", "--member", seeded.reviewers[0], "--reason", "Left", "--yes")
    report = export(corrected)
    assert "The name and email of 1 reviewer were erased" in words(report)
    assert found(["Reviewer A", seeded.reviewers[0]], report.read_text(encoding="utf-8")) == [seeded.reviewers[0]]


def test_an_impossible_time_is_shown_as_it_came_and_left_off_the_charts(project, seeded):
    org = project.org
    for call, created in zip(seeded.calls, ["0000-01-01T00:00:00Z", "12000-01-01T00:00:00Z", None], strict=False):
        annotation = org.correct(seeded.run, call, seeded.values[0])
        annotation["createdAt"] = created or annotation["createdAt"]
    org.test_runs[seeded.run]["createdAt"] = "0000-06-01T00:00:00Z"
    project.snapshot_after(hours=1)
    report = export(project)
    times = ['"0000-01-01 00:00:00"', '"12000-01-01 00:00:00"', "first tested 0000-06-01"]
    assert found(times, report.read_text(encoding="utf-8")) == times
    assert "Not drawn: 2 corrections" in words(report) and "Corrections per minute" in words(report)


def test_every_kind_of_gap_has_plain_words():
    table = (ROOT / "docs/capture.md").read_text().partition("| Kind | Means | Closes when |")[2].partition("\n\n")[0]
    assert set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == set(GAP_KINDS)


def lane(report, kind):
    drawn = re.search(f'class="lane {kind}"(.*?)</svg>', report.read_text(encoding="utf-8"), re.DOTALL)[1]
    return [(float(x), float(x) + float(width)) for x, width in re.findall(r'x="([\d.]+)%" width="([\d.]+)%"', drawn)]


def test_the_timeline_places_what_was_watched_and_what_was_not_in_the_period(story):
    """Twenty days, with complete snapshots on days 1, 2, 13 and 14."""
    start = datetime.fromisoformat(story.second_day) - timedelta(days=1)
    period = ("--since", start.isoformat(), "--until", (start + timedelta(days=20)).isoformat())
    report = export(story.project, "--agent", story.theirs.agent, *period, name="timeline.html")
    assert lane(report, "uncovered") == [(0, 5), (70, 100)]
    assert lane(report, "watched") == [(5, 10), (65, 70)]
    assert lane(report, "outage") == [(10, 65)] and lane(report, "failed") == [(15, 15.01)]
