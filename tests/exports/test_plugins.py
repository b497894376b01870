import os
import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

import pytest

from tests.project import ROOT

EXAMPLE = ROOT / "examples" / "archiver-sqlite"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a one-module distribution where Python finds it."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def install(name, source):
        module = f"{name}_{tmp_path.name}"
        (site / f"{module}.py").write_text("import sys, click, archiver\n" + source)
        info = site / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[archiver]\n{name} = {module}\n")

    return install


def providing(exporter):
    return f"@archiver.hookimpl\ndef archiver_exporters():\n    return [archiver.Exporter({exporter})]\n"


def test_the_built_in_exporters_are_listed(shared):
    listing = shared.json("plugins")
    assert {"csv", "jsonl", "parquet", "duckdb"} <= {plugin["name"] for plugin in listing["plugins"]}
    assert listing["problems"] == []
    assert "--all" in shared.run("export", "parquet", "--help").stdout


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import no_such_library", "no_such_library"),
        ("sys.exit(7)", "SystemExit"),
        ("@archiver.hookimpl\ndef archiver_exporter(): pass", "archiver_exporter"),
        ("@archiver.hookimpl\ndef archiver_exporters(): return ['x']", "list of Exporter"),
        (providing("'x', '', print, [click.Option(['--output', 'place'])]"), "belongs to every exporter"),
        (providing("'csv', '', print"), "both provide the exporter csv"),
    ],
)
def test_a_faulty_plugin_is_reported_by_name_and_the_others_work(shared, install, source, said):
    install("afaulty", source)
    install("sound", providing("'greet', 'Greets.', lambda export: 'hello'"))
    [problem] = shared.json("plugins")["problems"]
    assert "afaulty" in problem
    assert said in problem
    assert problem in " ".join(shared.run("plugins").stderr.split())
    assert "Zoë" in shared.run("export", "csv", "-o", "-").stdout
    assert "hello" in shared.run("export", "greet", "-o", "anywhere").stderr


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ("__import__('absent_library')", 2, "pip install absent_library"),
        ("1 / 0", 1, "The odd exporter failed (ZeroDivisionError"),
        ("sys.exit(0)", 1, "The odd exporter failed (SystemExit"),
    ],
)
def test_an_exporter_that_fails_is_named(shared, install, body, code, said):
    install("odd", providing(f"'odd', '', lambda export: {body}"))
    assert said in shared.run("export", "odd", "-o", "anywhere", code=code).stderr


def test_the_docs_show_the_example_as_it_is():
    page = (ROOT / "docs" / "plugins.md").read_text()
    for name, language in (("archiver_sqlite.py", "python"), ("pyproject.toml", "toml")):
        assert f"```{language}\n{(EXAMPLE / name).read_text()}```" in page


def test_the_example_installs_and_runs_from_the_command_line_and_the_config(project, org, seeded, tmp_path):
    environment = tmp_path / "venv"
    venv.create(environment, symlinks=True)
    # It borrows the archiver, pip and hatchling from this environment, and so needs no network.
    site = Path(sysconfig.get_path("purelib").replace(sys.prefix, str(environment)))
    (site / "borrowed.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")

    def python(*arguments):
        command = [environment / "bin" / "python", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | project.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def explanations(path, table):
        with closing(sqlite3.connect(path)) as database:
            return database.execute(f"SELECT revision, explanation FROM {table}").fetchall()

    python("-m", "pip", "install", "--no-index", "--no-build-isolation", "--disable-pip-version-check", EXAMPLE)
    assert (site / "archiver_sqlite.py").exists()
    run = ("-c", "from archiver.cli.main import main; main()")
    org.correct(*seeded.cell, explanation="Misheard")
    project.configure('[[export]]\nexporter = "sqlite"\noutput = "scheduled.db"\noptions = { into = "trail" }')
    python(*run, "snapshot")
    python(*run, "export", "sqlite", "--output", "by-hand.db")
    assert explanations(project.directory / "scheduled.db", "trail") == [(1, "Misheard")]
    assert explanations(tmp_path / "by-hand.db", "exported") == [(1, "Misheard")]
