"""A user's folder with its config and archive, driven as a user would."""

import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from archiver.capture.snapshot import take_snapshot
from archiver.cli.main import main
from archiver.config import load_config

ROOT = Path(__file__).parent.parent


def require_tool(name, how_to_get_it, *also_in):
    """The path of a program. Without it the test skips, or in CI fails."""
    path = shutil.which(name, path=os.pathsep.join([*map(str, also_in), os.environ["PATH"]]))
    if not path:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TOOLS") else pytest.skip)(f"Needs {name}: {how_to_get_it}")
    return path


def run_cli(*args, code=0, env=None, stdin=None):
    result = CliRunner().invoke(main, list(map(str, args)), env=env, input=stdin, catch_exceptions=False)
    assert code is None or result.exit_code == code, result.output
    return result


def seed_organization(org):
    """One agent and disposition, 20 scored calls, and a test run of the first ten, not yet corrected."""
    agent = org.add_agent()
    disposition = org.add_disposition(agent)
    calls = org.add_calls(agent, 20, over=timedelta(days=5))
    values = org.value_ids(disposition)
    run = org.add_test_run(disposition, calls[:10])
    return SimpleNamespace(
        agent=agent,
        disposition=disposition,
        calls=calls,
        values=values,
        run=run,
        cell=(run, calls[0], values[0]),
        reviewers=[org.add_member("Reviewer", letter) for letter in "AB"],
    )


class Project:
    def __init__(self, directory, org, api):
        self.directory, self.org, self.api = directory, org, api
        self.config = directory / "archive.toml"
        self.archive = directory / "archive"
        self.signers = directory / "keys" / "allowed_signers"
        self.env = {"ARCHIVER_CONFIG": str(self.config), "BLAND_BASE_URL": api.url, "BLAND_API_KEY": org.api_key}
        self.run("init")

    def configure(self, toml):
        self.config.write_text(toml)

    def run(self, *args, code=0, env=None, stdin=None):
        """Run a command in this process, and check its exit code unless `code` is None."""
        return run_cli(*args, code=code, env=self.env | (env or {}), stdin=stdin)

    def spawn(self, *args, env=None, **options):
        """Start a command in a process of its own."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [sys.executable, "-m", "tests.command", *map(str, args)]
        return subprocess.Popen(command, cwd=ROOT, env=os.environ | self.env | (env or {}), **options)

    def json(self, *args, code=0):
        return json.loads(self.run(*args, "--json", code=code).stdout)

    def snapshot(self, *args, code=0):
        return self.json("snapshot", *args, code=code)

    def snapshot_after(self, full=False, **delay):
        """Let time pass, as in `hours=2`, and take a snapshot by the organization's clock."""
        self.org.advance(timedelta(**delay))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BLAND_BASE_URL", self.api.url)
            config = load_config(self.config)
        return take_snapshot(config, self.org.api_key, full, clock=lambda: self.org.now)

    def sql(self, query, at=None):
        """Rows as dicts, with JSON columns decoded and times as text."""
        return json.loads(self.run("sql", query, "--format", "json", *(["--at", at] if at else [])).stdout)

    def column(self, query, at=None):
        return [next(iter(row.values())) for row in self.sql(query, at)]

    def open_gaps(self):
        return self.column("SELECT kind FROM gaps WHERE is_open ORDER BY kind")
