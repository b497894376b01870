"""Whatever happens to the log or the records, last night's green page does not outlive it."""

import shutil
from random import Random

import pytest

from archiver.store.entries import entry_path
from tests.project import seed_organization
from tests.report.conftest import export, simulated_project, tone


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    """It has production runs too, which the trail does not cite."""
    with simulated_project(tmp_path_factory.mktemp("damage"), seed=5) as project:
        ours = seed_organization(project.org)
        project.snapshot_after(hours=1)
        project.org.correct(*ours.cell)
        project.snapshot_after(hours=1)
        project.org.add_calls(ours.agent, 2)
        project.snapshot_after(hours=1)
    assert tone(export(project, name="green.html")) == "good"
    return project


def evidence(project):
    return sorted([*project.archive.glob("log/*/*"), *project.archive.glob("records/*")])


def tone_with(project, path, content, code=5):
    """That of the report which is exported over a green one while a file has this content, or for None is gone."""
    shutil.copy(project.directory / "green.html", project.directory / "report.html")
    original = path.read_bytes()
    path.unlink()
    try:
        if content is not None:
            path.write_bytes(content)
        return tone(export(project, code=code))
    finally:
        path.write_bytes(original)


def flipped(content, place, bit=0):
    return content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :]


def test_no_changed_byte_leaves_a_green_page(intact, soak):
    random = Random(1)
    for path in evidence(intact):
        content = path.read_bytes()
        for place in random.sample(range(len(content)), 60 if soak else 2):
            changed = flipped(content, place, random.randrange(8))
            assert tone_with(intact, path, changed, code=None) == "bad", (path.name, place)


def test_no_changed_number_in_the_newest_entry_leaves_a_green_page(intact, soak):
    """The archive is opened by these numbers, before its signatures are checked."""
    newest = max(intact.archive.glob("log/*/*"))
    content = newest.read_bytes()
    places = [at + 1 for at in range(len(content) - 1) if content[at] in b":[" and content[at + 1 : at + 2].isdigit()]
    assert len(places) > 5
    for place in places if soak else places[:4]:
        assert tone_with(intact, newest, flipped(content, place), code=None) == "bad", content[place - 20 : place + 5]


def test_no_removed_file_but_the_newest_entry_leaves_a_green_page(intact):
    newest = max(intact.archive.glob("log/*/*"))
    for path in set(evidence(intact)) - {newest}:
        assert tone_with(intact, path, None) == "bad", path.name
        assert path.name in (intact.directory / "report.html").read_text(encoding="utf-8")


def test_a_lost_log_gives_a_red_page(intact):
    shutil.copy(intact.directory / "green.html", intact.directory / "report.html")
    (intact.archive / "log").rename(intact.directory / "moved")
    try:
        assert tone(export(intact, code=None)) == "bad"
    finally:
        (intact.directory / "moved").rename(intact.archive / "log")


@pytest.mark.parametrize("mishap", ["a failed snapshot", "an unreadable log"])
def test_a_scheduled_report_is_replaced_after(project, seeded, mishap):
    project.configure('[[export]]\nexporter = "html"\noutput = "report.html"\n')
    project.snapshot()
    assert tone(project.directory / "report.html") == "good"
    if mishap == "a failed snapshot":
        project.org.api_key = "another"
    else:
        (project.archive / entry_path(2)).write_text("junk")
    assert project.run("snapshot", code=None).exit_code
    assert tone(project.directory / "report.html") == ("unsure" if mishap == "a failed snapshot" else "bad")
