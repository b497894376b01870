"""What holds for every exporter: the same bytes, whole or absent, from checked files."""

import logging
import resource
import shutil
import subprocess

import duckdb
import pytest

import archiver
from archiver.export import run
from tests.exports.conftest import contents
from tests.exports.test_datasets import read_duckdb
from tests.project import run_cli

RESULTS = ("--table", "production_results")
FILES = {"csv": "out.csv", "jsonl": "out.jsonl", "parquet": "out", "duckdb": "out.duckdb"}


@pytest.fixture
def copy(shared, tmp_path):
    shutil.copytree(shared.directory, tmp_path / "copy")
    return tmp_path / "copy"


def test_the_same_bytes_come_twice_after_a_rebuild_and_in_another_locale(shared, copy, tmp_path):
    config = ("--config", copy / "archive.toml")
    commands = [("csv",), ("jsonl", *RESULTS), ("parquet", "--all")]

    def export_all(name, run):
        for command in commands:
            run(*config, "export", *command, "-o", tmp_path / name / command[0])
        return contents(tmp_path / name)

    def run_abroad(*args):
        process = shared.spawn(*args, env={"TZ": "Asia/Kolkata", "LANG": "C", "LC_ALL": "C"})
        assert b"Exported" in process.communicate()[1]

    first = export_all("first", run_cli)
    assert len(first) > 30
    assert export_all("abroad", run_abroad) == first
    run_cli(*config, "rebuild")
    assert export_all("rebuilt", run_cli) == first


def test_a_later_snapshot_does_not_change_the_export_of_an_earlier_one(project, org, seeded, tmp_path):
    org.correct(*seeded.cell)
    project.snapshot()
    project.run("export", "parquet", "-o", tmp_path / "then.parquet")
    org.correct(*seeded.cell)
    org.agents[seeded.agent]["name"] = "Renamed"
    project.snapshot("--full")
    project.run("export", "parquet", "-o", tmp_path / "now.parquet", "--at", 1)
    assert contents(tmp_path / "now.parquet") == contents(tmp_path / "then.parquet")


@pytest.mark.parametrize("exporter", FILES)
def test_a_table_file_that_is_not_the_signed_one_is_passed_over_for_the_records(copy, tmp_path, exporter):
    export = ("--archive", copy / "archive", "export", exporter, "-o")
    run_cli(*export, tmp_path / "sound")
    # Each is sound Parquet with the right columns, so only the hash can tell.
    first, second = sorted((copy / "archive" / "tables" / "annotation_revisions").iterdir())
    shutil.copyfile(first, second)
    said = run_cli(*export, tmp_path / "damaged").stderr
    assert second.name in said and "archiver rebuild" in said
    read = read_duckdb if exporter == "duckdb" else contents
    assert read(tmp_path / "damaged") == read(tmp_path / "sound")


def test_only_the_files_that_an_export_reads_are_checked(copy):
    for path in (copy / "archive" / "records").rglob("*.parquet"):
        path.unlink()
    export = ("--archive", copy / "archive", "export", "csv", "-o", "-")
    assert "Zoë" in run_cli(*export).stdout
    assert "is missing" in run_cli(*export, "--table", "records", code=5).stderr


@pytest.mark.parametrize("exporter", FILES)
def test_a_write_that_fails_midway_leaves_what_was_there(shared, tmp_path, exporter):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    if exporter != "parquet":
        (tmp_path / FILES[exporter]).write_text("Yesterday's export")
    before = contents(tmp_path)
    process = shared.spawn("export", exporter, *RESULTS, "-o", tmp_path / FILES[exporter], preexec_fn=limit_file_size)
    said = process.communicate()[1].decode()
    assert process.returncode == 1, said
    assert "File too large" in said
    assert "Traceback" not in said
    assert contents(tmp_path) == before
    assert len(list(tmp_path.iterdir())) == len(before)


def test_a_query_that_fails_midway_leaves_nothing(shared, tmp_path):
    query = "SELECT CASE WHEN n < 2e6 THEN n ELSE error('Too far') END FROM (FROM range(3000000) AS t(n) ORDER BY n)"
    result = shared.run("export", "csv", "-o", tmp_path / "out.csv", "--query", query, code=None)
    assert result.exit_code in (1, 2)
    assert "Too far" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("exporter", ["csv", "jsonl"])
def test_head_may_close_the_pipe(shared, exporter):
    process = shared.spawn("export", exporter, *RESULTS, "-o", "-")
    head = subprocess.Popen(["head", "-n", "1"], stdin=process.stdout, stdout=subprocess.PIPE)
    process.stdout.close()
    assert b"run_id" in head.communicate()[0]
    assert process.communicate()[1] == b""
    assert process.returncode == 0


def test_dev_stdout_appends_where_the_shell_does(shared, tmp_path):
    log = tmp_path / "log"
    log.write_text("Earlier\n")
    with log.open("a") as stream:
        shared.spawn("export", "jsonl", "-o", "/dev/stdout", "--query", "SELECT 1 AS n", stdout=stream).communicate()
    assert log.read_text() == 'Earlier\n{"n":1}\n'


def test_an_export_is_private_and_spares_the_archive_and_full_folders(shared, tmp_path):
    shared.run("export", "csv", "-o", tmp_path / "new" / "out.csv")
    assert (tmp_path / "new" / "out.csv").stat().st_mode & 0o777 == 0o600
    assert "inside the archive" in shared.run("export", "csv", "-o", shared.archive / "x.csv", code=2).stderr
    assert "exists already" in shared.run("export", "parquet", "-o", tmp_path / "new", code=2).stderr
    assert list(contents(tmp_path)) == ["new/out.csv"]


@pytest.mark.parametrize("exporter", [*FILES, "html", "bundle", "csv to stdout"])
def test_rows_too_wide_for_the_budget_are_exported_with_a_larger_one(wordy, tmp_path, monkeypatch, caplog, exporter):
    monkeypatch.setattr(run, "DEFAULT_MEMORY", "16MB")
    caplog.set_level(logging.INFO, "archiver.export.run")
    if exporter == "csv to stdout":
        assert len(wordy.run("export", "csv", "-o", "-").stdout.splitlines()) == 61
    else:
        wordy.run("export", exporter, "-o", tmp_path / "out")
        assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert "starts again" in caplog.text


def test_what_has_gone_down_a_pipe_is_never_sent_again(shared, capsysbinary):
    def fail_late(export):
        with export.open() as stream:
            stream.write(b"x" * 100_000)
            raise duckdb.OutOfMemoryException("Out of Memory Error: too late")

    with pytest.raises(archiver.ArchiverError, match="too late"):
        run.run_export(archiver.Exporter("late", "", fail_late), shared.archive, None, "-", archiver.Selection(), {})
    assert len(capsysbinary.readouterr().out) == 100_000
