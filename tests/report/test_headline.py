"""The first screen tells the truth, on a phone too."""

import shutil
from datetime import timedelta

import pytest

from archiver.demo import faults
from archiver.store.entries import entry_path
from tests.project import run_cli, seed_organization
from tests.report.conftest import export, organization_time, simulated_project, words

# Each report's tone, and what its headline has to say.
EXPECTED = {
    "empty": ("unsure", "Not covered", "no snapshot has been taken"),
    "whole": ("good", "Intact, covered", "Covered from 2027-03-10 13:00"),
    "before": ("unsure", "Not covered from 2020-01-01 00:00:00Z to 2020-04-01"),
    "after": ("unsure", "Not covered from 2028-01-01"),
    "overlapping": ("unsure", "Partly not covered", "the first snapshot began"),
    "no key": ("unsure", "could not be fully checked", "who signed them could not be checked"),
    "sample": ("good", "a sample: 1 of 2 corrections"),
    "stale": ("unsure", "outages", "still open", "64d"),
    "held": ("good", "1 legal hold is in force"),
    "failing": ("unsure", "not covered", "1 snapshot failed"),
    "outage": ("unsure", "outages", "no complete snapshot for 3d"),
    "uncaptured": ("unsure", "uncaptured corrections", "2 uncaptured revisions"),
    "erased": ("unsure", "erased calls", "1 call erased"),
    "erased earlier": ("unsure", "Erasure or expiry changed the correction rates"),
    "dropped agent": ("unsure", "Not covered", "out of the archiver's scope"),
    "altered": ("bad", "failed verification"),
    "unreadable": ("bad", "failed verification"),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """One archive, to which one thing after another happens."""
    made = {}
    with simulated_project(tmp_path_factory.mktemp("headlines"), seed=4) as project:
        org = project.org

        def report(name, *options, code=0):
            made[name] = export(project, *options, name=f"{name}.html", code=code)

        def hours_pass(count):
            """Returns options for a period that has just those hours."""
            start = org.now + timedelta(hours=1)
            for _ in range(count):
                project.snapshot_after(hours=1)
            return "--since", start.isoformat()

        report("empty")
        ours, other = seed_organization(org), org.add_agent("Other")
        for _ in range(2):
            org.correct(*ours.cell)
        hours_pass(4)
        report("whole")
        report("before", "--since", "2020-01-01", "--until", "2020-04-01")
        report("after", "--since", "2028-01-01")
        report("overlapping", "--since", "2027-03-01")
        report("sample", "--sample", 1, "--seed", "x")
        made["no key"] = project.directory / "no key.html"
        shutil.copytree(project.archive, project.directory / "copy")
        run_cli("--archive", project.directory / "copy", "export", "html", "-o", made["no key"], code=3)
        org.advance(timedelta(days=64))
        report("stale")
        org.advance(-timedelta(days=64))
        project.run("hold", "add", "case-1", "--call", ours.calls[0], "--reason", "A claim", "--yes")
        report("held")
        project.api.intercept = lambda request: faults.failure(401, "AUTH_FAILURE", "Unauthorized")
        hours_pass(1)
        report("failing")
        project.api.intercept = None
        project.snapshot_after(days=3)
        report("outage")
        for _ in range(52):
            org.correct(ours.run, ours.calls[1], ours.values[0])
        hours_pass(1)
        report("uncaptured")
        with organization_time(project):
            project.run("erase", "--call", ours.calls[1], "--reason", "A request", "--yes")
        report("erased")
        later = hours_pass(1)
        org.correct(*ours.cell)
        hours_pass(1)
        report("erased earlier", *later)
        project.configure(f'[capture]\nagents = ["{other}"]\n')
        report("dropped agent", "--agent", ours.agent, *hours_pass(2))
        entry = project.archive / entry_path(2)
        entry.chmod(0o600)
        entry.write_bytes(entry.read_bytes().replace(b'"complete"', b'"partial"'))
        report("altered", code=5)
        max(project.archive.glob("log/*/*")).unlink()
        max(project.archive.glob("log/*/*")).with_name(entry_path(50).rpartition("/")[2]).write_text("junk")
        report("unreadable", code=5)
    return made


@pytest.mark.parametrize("name", EXPECTED)
def test_the_headline_says_it_within_the_first_screen(reports, visit, screen, name):
    tone, *said = EXPECTED[name]
    page = visit(reports[name], viewport=screen)
    headline = page.locator(".headline")
    assert headline.get_attribute("class") == f"headline {tone}", headline.inner_text()
    assert [text for text in said if text not in headline.inner_text()] == [], headline.inner_text()
    box = headline.bounding_box()
    assert box["y"] + box["height"] <= screen["height"]


def test_a_failed_verification_stays_in_view_and_marks_the_title(reports, visit, screen):
    page = visit(reports["altered"], viewport=screen)
    assert page.title().startswith("VERIFICATION FAILED") and entry_path(2) in page.inner_text("#checks")
    page.locator("footer").scroll_into_view_if_needed()
    assert page.locator(".alarm").bounding_box()["y"] == 0


def test_the_page_of_an_unreadable_log_says_why(reports):
    assert entry_path(50) in words(reports["unreadable"])


def test_an_erasure_before_the_period_is_counted_beside_the_rates_that_it_changed(reports):
    assert "1 call erased" in words(reports["erased earlier"], "div.figures")
    assert "Erasures took 1 tested call out of these rates" in words(reports["erased earlier"])


def test_empty_sections_speak_only_of_the_period(reports):
    assert "The archive has no corrections in this period." in words(reports["before"])
    assert "None known in this period." in words(reports["before"])
