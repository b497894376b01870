"""The checks of the machine, the key and the mirrors, and what the output withholds."""

import errno
import fcntl
import os
import re
from datetime import timedelta

import pytest

from archiver.demo import faults
from tests.doctor.conftest import examine, having
from tests.project import Project

MIRROR = '[[export]]\nexporter = "mirror"\noutput = "{}"\n'


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_stores_nothing(project, busy):
    project.configure(MIRROR.format("mirror"))
    before = contents(project.directory)
    shown = project.run("doctor").stdout
    assert contents(project.directory) == before
    assert f"Sent {len(project.api.requests)} GET requests" in shown


@pytest.mark.parametrize(("hours", "said"), [(3, "behind"), (-3, "ahead of")])
def test_a_wrong_clock_fails(project, org, busy, hours, said):
    org.advance(timedelta(hours=hours))
    findings = examine(project, code=5)
    assert having(findings, "failed") == ["clock"] and said in findings["clock"]["text"]


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize(
    ("module", "name", "behaviour", "said"),
    [
        (fcntl, "flock", lambda *args: None, "taken twice"),
        (fcntl, "flock", failing(errno.ENOLCK), "cannot lock"),
        (os, "link", failing(errno.EPERM), "hard link"),
        (os, "fsync", failing(errno.EIO), "Input/output error"),
    ],
)
def test_a_file_system_that_cannot_lock_link_or_sync_fails(project, busy, monkeypatch, module, name, behaviour, said):
    monkeypatch.setattr(module, name, behaviour)
    findings = examine(project, code=5)
    assert having(findings, "failed") == ["file system"] and said in findings["file system"]["text"]


@pytest.mark.parametrize("fault", ["open", "gone", "not listed"])
def test_a_signing_key_that_is_open_to_others_gone_or_not_listed_fails(project, busy, tmp_path, fault):
    key = project.directory / "keys" / "signing_key"
    if fault == "open":
        key.chmod(0o640)
    elif fault == "gone":
        key.unlink()
    else:
        project.signers.write_text(Project(tmp_path / "other", project.org, project.api).signers.read_text())
    assert having(examine(project, code=5), "failed") == ["signing key"]


def test_a_restricted_key_fails_for_what_it_may_not_read(project, org, busy):
    org.restricted_key = True
    findings = examine(project, code=5)
    assert having(findings, "failed") == ["read members", "read backfills"]
    assert having(findings, "could not be tested") == ["reviewers"]


def test_dispositions_that_are_turned_off_fail(project, org, busy):
    org.dispositions_enabled = False
    assert "turn dispositions on" in examine(project, code=5)["read dispositions"]["text"]


@pytest.mark.parametrize(
    ("env", "name"),
    [
        ({"BLAND_API_KEY": "wrong"}, "read agents"),
        ({"BLAND_API_KEY": ""}, "connection"),
        ({"BLAND_BASE_URL": "http://127.0.0.1:9"}, "read agents"),
    ],
)
def test_without_bland_the_machine_is_still_checked_and_nothing_is_confirmed(project, busy, env, name):
    findings = examine(project, code=5, **env)
    assert having(findings, "failed") == [name] and having(findings, "confirmed", "contradicted") == []
    assert findings["file system"]["result"] == "passed" and len(project.api.requests) <= 1


def test_a_route_that_is_down_could_not_be_checked(project, busy):
    project.api.intercept = lambda request: faults.server_error() if request.path.endswith("/rows") else None
    assert "read test rows" in having(examine(project, code=3), "could not check")


def test_an_agent_in_the_config_that_bland_lacks_fails(project, busy):
    project.configure(f'[capture]\nagents = ["{busy.agent}", "Front dsek"]\n')
    assert examine(project, code=5)["scope"]["text"].endswith("`agents`: 2.")


def test_each_mirror_is_compared_with_the_archive(project, busy, tmp_path):
    other = Project(tmp_path / "other", project.org, project.api)
    other.run("export", "mirror", "--output", project.directory / "theirs")
    project.run("export", "mirror", "--output", project.directory / "old")
    project.snapshot()
    project.run("export", "mirror", "--output", project.directory / "level")
    (project.directory / "file").touch()
    project.configure("".join(map(MIRROR.format, ["level", "old", "new", "theirs", "file/below"])))
    findings = examine(project, code=5)
    said = ["has its newest log entry", "behind", "still empty", "a different archive", "cannot write"]
    assert [text in findings[f"export {place}"]["text"] for place, text in enumerate(said, 1)] == [True] * 5
    assert having(findings, "failed") == ["export 4", "export 5"]


def texts_in(value):
    if isinstance(value, dict | list):
        return {text for inner in (value.values() if isinstance(value, dict) else value) for text in texts_in(inner)}
    return {value} if isinstance(value, str) else set()


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_output_has_no_id_name_or_content_even_when_all_goes_wrong(tmp_path, org, api, busy, form):
    project = Project(tmp_path / "Acme Clinic" / "acme", org, api)
    org.agents[busy.agent]["name"] = "Acme desk"
    org.rows[busy.run][0] |= {"outcome": 1, busy.calls[0]: 1}
    org.test_runs[busy.run]["createdAt"] = "Acme"
    (project.directory / "keys" / "signing_key").unlink()
    (project.directory / "acme mirror").mkdir()
    (project.directory / "acme mirror" / "acme.txt").touch()
    project.configure(
        '[capture]\nagents = ["Acme desk", "Acme back office"]\n'
        + MIRROR.format("acme mirror")
        + '[[export]]\nname = "acme"\nexporter = "s3"\noutput = "s3://acme-bucket/acme"\noptions = {mirror = true}\n'
    )
    refusal = faults.failure(403, "NO", "Acme (of Acme Inc.) may not")
    api.intercept = lambda request: refusal if request.path.endswith("/members") else None
    shown = project.run("doctor", *form, code=5, env={"AWS_PROFILE": "acme"}).output
    assert shown.lower().count("failed") >= 5
    assert not re.search(r"acme|clinic|[0-9a-f]{8}|@|SHA256|127\.0|outcome|/tmp", shown, re.IGNORECASE), shown
    held = texts_in([org.agents, org.members, org.calls, org.rows, org.production_runs, list(org.annotations.values())])
    assert [text for text in held if len(text) > 12 and text in shown] == [] and org.api_key not in shown


def test_a_bad_config_exits_2_without_its_path(project):
    project.configure("[capture]\nagent = 1\n")
    said = project.run("doctor", code=2).stderr
    assert "`agents`" in said and str(project.directory) not in said


@pytest.mark.parametrize(
    "section", ['[retention]\nkeep = "a while"', '[timestamps]\nurl = "http://127.0.0.1:9"\ncertificates = "acme.pem"']
)
def test_a_setting_that_would_fail_only_later_fails_now(project, busy, section):
    project.configure(section)
    findings = examine(project, code=5)
    assert having(findings, "failed") == ["config"] and "acme" not in findings["config"]["text"]
