import html
import re
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from archiver import times
from archiver.demo import faults
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from tests import clock
from tests.project import Project, require_tool, seed_organization

NO_BACKGROUND_NETWORKING = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 560}
HOSTILE = '</script><script>document.title="ran"</script><!--<script><img src=x onerror="alert(1)"> {{ 7 * 7 }} &amp;'
FORMULAS = ['=HYPERLINK("x")', "see;=1+1;here", "Søren, said\n@twice"]
VALUES = [False, 0, "", None, "0", 147573952589676412927, {"a": [1, "x"]}]


# Playwright runs an event loop while it lives, and a snapshot starts its own: take snapshots first.
@pytest.fixture(scope="module")
def browser():
    chromium = require_tool("chromium", "apt-get install chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=NO_BACKGROUND_NETWORKING)
        yield launched
        launched.close()


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def screen(request):
    return request.param


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page logs anything, or asks for anything but itself."""
    contexts, noise = [], []

    def open_page(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or noise.append(request.url))
        page.goto(path.as_uri())
        page.noise = noise
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert noise == []


@contextmanager
def organization_time(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(times, "seconds_since_1970", project.org.now.timestamp)
        yield


def export(project, *options, name="report.html", code=0):
    """By the organization's clock, since a report tells how old the last snapshot is."""
    path = project.directory / name
    with organization_time(project):
        project.run("export", "html", "--output", path, *options, code=code)
    return path


def words(path, selector="main"):
    """The text of one element of a report, which must hold no other of its name."""
    name, _, class_name = selector.partition(".")
    opening = f'<{name} class="{class_name}[^>]*>' if class_name else f"<{name}>"
    markup = re.search(f"{opening}(.*?)</{name}>", path.read_text(encoding="utf-8"), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup)).split())


def tone(path):
    return re.search(r'<div class="headline (\w+)">', path.read_text(encoding="utf-8"))[1]


@contextmanager
def simulated_project(directory, seed):
    org = Organization(seed=seed, now=clock.START)
    with Simulator(org) as api:
        yield Project(directory, org, api)


@pytest.fixture(scope="package")
def story(tmp_path_factory):
    """Two agents over six daily snapshots and an outage, with every kind of row, gap and erasure."""
    with simulated_project(tmp_path_factory.mktemp("story"), seed=1) as project:
        org, api = project.org, project.api
        ours = seed_organization(org)
        theirs = SimpleNamespace(agent=org.add_agent("Other agent"))
        theirs.disposition = org.add_disposition(theirs.agent, key="other_key", name="Other disposition")
        theirs.calls = org.add_calls(theirs.agent, 4, over=timedelta(days=1))
        theirs.run = org.add_test_run(theirs.disposition, theirs.calls)
        theirs.values = org.value_ids(theirs.disposition)
        org.agents[ours.agent]["name"] = f"Ours {HOSTILE}"

        def correct(side, call, **details):
            org.advance(timedelta(minutes=1))
            org.correct(side.run, side.calls[call], side.values[0], **details)

        for value in VALUES:
            correct(ours, 0, value=value, explanation="Typed", by=ours.reviewers[0])
        correct(ours, 0, state="no_value", explanation="Typed", by=ours.reviewers[0])
        correct(ours, 1, value=HOSTILE, explanation=f"{HOSTILE}\u202e", by=org.add_member(HOSTILE, "X"))
        correct(ours, 2, explanation="Zoë rang back", by=ours.reviewers[1])
        correct(ours, 3, explanation="To be erased")
        correct(theirs, 1, explanation="To be erased")
        for _ in range(52):
            correct(theirs, 0, explanation="Their dispute")
        project.snapshot_after(days=1)
        second_day = org.now.isoformat()
        correct(ours, 4, explanation="The late one")
        project.snapshot_after(days=1)
        api.intercept = lambda request: faults.failure(401, "AUTH_FAILURE", "Named in a wide gap")
        project.snapshot_after(days=1)
        api.intercept = lambda request: (
            faults.failure(400, "BAD_REQUEST", "Their failure") if f"{theirs.run}/rows" in request.path else None
        )
        project.snapshot_after(days=1, full=True)
        api.intercept = None
        org.delete_call(ours.calls[2])
        project.snapshot_after(days=9, full=True)
        project.snapshot_after(days=1)
        with organization_time(project):
            for call, reason in ((ours.calls[3], "Our request <!--"), (theirs.calls[1], "Their request")):
                project.run("erase", "--call", call, "--reason", reason, "--by", "Privacy officer", "--yes")
            for name, reason in (("Their case", "Their claim"), ("Settled", "Settled")):
                project.run(
                    "hold", "add", name, "--agent", theirs.agent, "--reason", reason, "--by", "Counsel", "--yes"
                )
            project.run("hold", "release", "Settled", "--reason", "Settled", "--yes")
    return SimpleNamespace(project=project, ours=ours, theirs=theirs, second_day=second_day, report=export(project))


@pytest.fixture(scope="package")
def long_report(tmp_path_factory):
    """5,100 revisions, each with its number as its reason: more than one block of data, or one printout."""
    with simulated_project(tmp_path_factory.mktemp("long"), seed=2) as project:
        org = project.org
        agent = org.add_agent()
        disposition = org.add_disposition(agent, values=50)
        calls = org.add_calls(agent, 102)
        run = org.add_test_run(disposition, calls)
        for number, cell in enumerate((call, value) for call in calls for value in org.value_ids(disposition)):
            org.advance(timedelta(seconds=1))
            org.correct(run, *cell, explanation=f"Reason {number}.")
        project.snapshot_after(hours=1)
    return export(project)


@pytest.fixture(scope="package")
def renamed(tmp_path_factory):
    """An archive that lacks nothing. Its first question was corrected three times, renamed, and corrected twice."""
    with simulated_project(tmp_path_factory.mktemp("renamed"), seed=3) as project:
        org = project.org
        ours = seed_organization(org)
        ours.calls += org.add_calls(ours.agent, 30, over=timedelta(days=30))
        for call, explanation in zip(ours.calls, FORMULAS, strict=False):
            org.correct(ours.run, call, ours.values[0], explanation=explanation, by=ours.reviewers[0])
        project.snapshot_after(hours=1)
        org.publish(ours.disposition, rename={"booked": "appointment"})
        ours.calls += org.add_calls(ours.agent, 5)
        second = org.add_test_run(ours.disposition, ours.calls[:10])
        for call in ours.calls[:2]:
            org.correct(second, call, ours.values[0], explanation="On second thoughts", by=ours.reviewers[1])
        org.add_test_run(ours.disposition, ours.calls[10:15])
        org.publish(ours.disposition, add=1)
        org.add_test_run(ours.disposition, ours.calls[:5])
        project.snapshot_after(hours=1)
        project.snapshot_after(hours=1)
    return SimpleNamespace(project=project, ours=ours, runs=[ours.run, second], report=export(project))
