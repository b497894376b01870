"""Secrets, --verbose, and errors that name their real cause."""

import errno
import os
import signal
import subprocess
import sys
import threading

import duckdb
import pytest

from archiver.demo.faults import server_error
from archiver.errors import describe
from tests.project import ROOT


@pytest.mark.parametrize("content", ["{}", "{}\n", "\ufeff{}\r\n", " {} \n\n"])
def test_the_key_can_come_from_a_file_however_it_was_saved(project, org, tmp_path, content):
    (tmp_path / "key").write_bytes(content.format(org.api_key).encode())
    project.run("snapshot", env={"BLAND_API_KEY": None, "BLAND_API_KEY_FILE": str(tmp_path / "key")})


def test_a_key_file_that_cannot_be_used_is_named_and_the_key_is_not(project, org, tmp_path):
    def refusal(value, key=None):
        said = project.run(
            "-v", "snapshot", env={"BLAND_API_KEY": key, "BLAND_API_KEY_FILE": str(value)}, code=2
        ).stderr
        assert "BLAND_API_KEY_FILE" in said and org.api_key not in said
        return said

    file = tmp_path / "key"
    assert "No such file" in refusal(file) and "No such file" in refusal(org.api_key)
    assert "directory" in refusal(tmp_path)
    assert "Unset one" in refusal(file, key=org.api_key)
    for content, words in {"\n": "empty", "{0}\n{0}": "line break", "BLAND_API_KEY={}": "nothing else"}.items():
        file.write_text(content.format(org.api_key))
        assert words in refusal(file)
    file.write_text(org.api_key, encoding="utf-16")
    assert "UTF-8" in refusal(file)


def test_verbose_logs_requests_retries_and_stages_and_no_secret_id_or_content(project, org, api, seeded):
    for _ in range(2):
        org.correct(*seeded.cell, explanation="confidential")
    faults = [server_error()]
    api.intercept = lambda request: faults.pop() if faults else None
    project.configure('[[export]]\nexporter = "mirror"\noutput = "mirror"')
    result = project.run("--verbose", "snapshot", "--json")
    assert result.stderr.count(" bytes in ") == len(api.requests)
    for words in ("GET /v2/agents: 500", "retry 1", "/{id}/", "Running the export"):
        assert words in result.stderr
    for private in (org.api_key, "confidential", seeded.agent, seeded.run, *seeded.calls):
        assert private not in result.stderr
    assert project.run("snapshot", "--quiet").output == ""


@pytest.mark.parametrize("options", [[], ["--verbose"]])
def test_an_unexpected_error_is_one_line_and_with_verbose_a_traceback(project, org, options):
    program = (
        "import os, archiver.cli.status as status; from archiver.cli.main import main\n"
        "status.read_status = lambda *_: int(os.environ['BLAND_API_KEY']); main()"
    )
    command = [sys.executable, "-c", program, *options, "status"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | project.env, capture_output=True, text=True)
    assert done.returncode == 1 and "ValueError" in done.stderr and org.api_key not in done.stderr
    assert ("cli/status.py" in done.stderr) == bool(options)


@pytest.mark.parametrize(
    "arguments",
    [
        "--archive A --archive=B status",
        "--config A --config B status",
        "verify --signers A --signers B",
        "export csv -o A --output B",
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(project, arguments):
    assert "more than once" in project.run(*arguments.split(), code=2).stderr


def test_only_a_full_disk_is_blamed_on_space():
    blamed = {n for n in [*errno.errorcode, None] if "Free some space" in describe(OSError(n, "Something failed"))}
    assert blamed == {errno.ENOSPC, errno.EDQUOT}


@pytest.mark.parametrize("stage", ["archiver.repository.repository.Repository.pack", "archiver.export.job.mirror"])
@pytest.mark.parametrize("in_a_query", [False, True])
def test_sigterm_after_the_commit_says_that_the_snapshot_is_stored(project, monkeypatch, stage, in_a_query):
    def meet_the_signal(*_):
        if not in_a_query:
            signal.raise_signal(signal.SIGTERM)
        # With more threads, DuckDB waits for the task that another has begun, and this query is one long task.
        with duckdb.connect(config={"threads": 1}) as connection:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGTERM)).start()
            connection.sql("SELECT sum(hash(i)) FROM range(20_000_000_000) t(i)").fetchall()

    project.configure('[[export]]\nexporter = "mirror"\noutput = "mirror"')
    with monkeypatch.context() as patch:
        patch.setattr(stage, meet_the_signal)
        assert "is stored" in project.run("snapshot", code=3).stderr
    assert [job["failures_in_a_row"] for job in project.json("status")["jobs"]] == [0, 0, 0]
    assert project.snapshot()["snapshot"] == 2


def test_a_stale_status_is_not_hidden_by_a_reader_that_stops(project):
    with project.spawn("status", "--max-age", "1h") as process:
        process.stdout.close()
        assert b"stale" in process.stderr.read()
    assert process.returncode == 5
