"""An archive opens wherever it is, whatever state its caches are in."""

import json
import os
import shutil
import stat
import subprocess
import sys
import time

import duckdb
import pytest

import archiver
from archiver.repository import repository, table_publisher
from archiver.store.entries import NAMESPACE, entry_path
from archiver.store.log import Log
from archiver.store.signing import SigningKey
from archiver.tables import manifest
from tests.project import run_cli
from tests.truth import assert_level, held_in, shown_by

TRAIL = ("sql", "FROM audit_trail", "--format", "csv")


@pytest.fixture
def captured(project, org, seeded):
    org.correct(*seeded.cell, explanation="Zoë 予約")
    project.snapshot()
    return project


def test_a_moved_archive_opens_with_no_config_whatever_its_path(captured, tmp_path):
    expected = captured.run(*TRAIL).stdout
    moved = captured.archive.rename(tmp_path / 'it\'s [1] *"x" snapshot=9 $as_of é')
    assert run_cli("--archive", moved, *TRAIL).stdout == expected
    assert "still reads from" in run_cli("--archive", moved, "verify", "--signers", captured.signers).stdout
    run_cli("--archive", moved, "rebuild")
    with duckdb.connect(moved / "archive.duckdb", read_only=True) as client:
        assert client.sql("SELECT explanation FROM audit_trail").fetchall() == [("Zoë 予約",)]
    assert "say what the records say" in run_cli("--archive", moved, "verify", "--signers", captured.signers).stdout
    assert "Zoë" in run_cli("--archive", moved, "export", "jsonl", "-o", "-").stdout


@pytest.mark.parametrize("tables", ["current", "absent", "behind", "incomplete", "of another release"])
def test_readers_answer_rightly_and_write_nothing_and_the_next_snapshot_mends(captured, org, seeded, tables):
    root = captured.archive
    old = shutil.copytree(root / "tables", captured.directory / "old")
    org.correct(*seeded.cell)
    org.add_calls(seeded.agent, 3)
    captured.snapshot()
    if tables in ("absent", "behind"):
        shutil.rmtree(root / "tables")
    if tables == "behind":
        old.rename(root / "tables")
    elif tables == "incomplete":
        next(root.glob("tables/production_results/*")).unlink()
    elif tables == "of another release":
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(table_publisher, "tables_version", lambda: "older")
            captured.run("rebuild")

    def state():
        return {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}

    before = state()
    assert_level(captured)
    assert captured.run("export", "jsonl", "-o", "-").stdout.count("\n") == 2
    captured.run("status")
    # With the config, verify would also note its outcome for `status`.
    verdicts = json.loads(run_cli("verify", root, "--signers", captured.signers, "--json").stdout)["verdicts"]
    assert verdicts["tables"]["result"] == ("passed" if tables == "current" else "reported")
    assert state() == before
    captured.snapshot()
    assert captured.json("verify")["verdicts"]["tables"]["result"] == "passed"
    assert_level(captured)


def test_a_client_holding_archive_duckdb_for_writing_stops_nothing(captured, org, seeded):
    path = captured.archive / "archive.duckdb"
    path.chmod(0o600)
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", hold, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        captured.run("verify")
        org.correct(*seeded.cell)
        captured.snapshot()
        assert captured.run("export", "jsonl", "-o", "-").stdout.count("\n") == 2
    captured.run("verify")


@pytest.mark.parametrize("command", [TRAIL, ("snapshots",), ("sql", "SELECT explanation, created_at FROM audit_trail")])
def test_the_zone_the_locale_and_no_home_change_no_byte(captured, monkeypatch, command):
    expected = captured.run(*command).stdout_bytes
    monkeypatch.delenv("HOME", raising=False)
    env = {"TZ": "Asia/Kolkata", "LANG": "C", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert captured.spawn(*command, env=env).communicate()[0] == expected


def test_empty_tables_have_the_same_columns_and_types_as_full_ones(project, org, seeded):
    def schemas():
        with archiver.open_archive(project.archive) as archive:
            names = [name for name in archive.tables() if not name.startswith("wide_")]
            return {name: archive.sql(f"DESCRIBE {name}").fetchall() for name in names}

    empty = schemas()
    org.correct(*seeded.cell)
    project.snapshot()
    assert schemas() == empty


def test_everything_is_private_whatever_the_umask(project, seeded):
    project.spawn("snapshot", umask=0).communicate()
    paths = [project.archive, *project.archive.rglob("*"), *(project.directory / "keys").iterdir()]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_files_are_merged_as_they_pile_up_and_the_old_ones_go_after_a_day(project, org, seeded, monkeypatch):
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 4)
    monkeypatch.setattr(table_publisher, "_MOST_SMALL_FILES", 3)
    truths = {}

    def grow(times):
        for _ in range(times):
            org.add_calls(seeded.agent, 2)
            org.correct(*seeded.cell)
            truths[project.snapshot()["snapshot"]] = shown_by(org)

    grow(2)
    with duckdb.connect(project.archive / "archive.duckdb", read_only=True) as client:
        grow(6)
        assert client.sql("SELECT count(*) FROM production_runs").fetchall() == [(24,)]
    old = set(project.archive.glob("**/*.parquet"))
    listed = manifest.parse(manifest.read_document(project.archive))
    live = [*listed.files(), *Log(project.archive).record_files()]
    retired = old - {project.archive / file.path for file in live}
    assert max(map(len, listed.tables().values())) <= 3 and {"records", "calls"} <= {p.parent.name for p in retired}
    project.run("verify")
    for path in old:
        os.utime(path, (time.time() - 90_000,) * 2)
    grow(4)
    assert not any(path.exists() for path in retired)
    assert {snapshot: held_in(project.archive, snapshot) for snapshot in truths} == truths
    project.run("verify")


def test_a_newer_format_is_refused_by_name(captured):
    head = captured.archive / entry_path(1)
    newer = head.read_bytes().partition(b"\n")[0].replace(b'"format":2', b'"format":3')
    head.write_bytes(SigningKey.load(captured.directory / "keys/signing_key").sign_document(newer, NAMESPACE))
    for command in (TRAIL, ("snapshot",)):
        assert "archive format 3" in captured.run(*command, code=1).stderr


def test_a_flipped_bit_that_claims_a_newer_format_is_damage_and_is_mended(captured):
    head = captured.archive / entry_path(1)
    head.write_bytes(head.read_bytes().replace(b'"format":2', b'"format":3'))
    assert "put back from its spare" in captured.run("snapshot", code=3).stderr
    captured.run("verify")
