"""Damage to one file never stops capture, and a cache never needs a person."""

import shutil
from random import Random

import duckdb
import pytest

import archiver
from archiver.repository import repository
from archiver.store import damage
from archiver.store.entries import entry_path
from archiver.store.log import Log
from tests.changes import change_at_random
from tests.project import Project
from tests.repository.conftest import first_record_file, flip_a_bit, problems
from tests.retention.test_erase import files_holding
from tests.truth import assert_level, held_in, shown_by


def test_capture_goes_on_after_any_one_file_is_changed_or_lost_and_repair_mends_it(
    corrected, org, seeded, backup, tmp_path, soak
):
    random, root = Random(1), corrected.archive
    corrected.run("erase", "--call", seeded.calls[-1], "--reason", "Asked to", "--yes")
    org.delete_call(seeded.calls[-1])
    corrected.snapshot()
    saved = shutil.copytree(root, tmp_path / "saved")
    org.correct(*seeded.cell)
    org.add_calls(seeded.agent, 3)
    names = sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file() and path.stat().st_size)
    evidence = [name for name in names if name.startswith(("log/", "records/"))]
    others = [name for name in names if name not in evidence]
    for name in names if soak else [*evidence[::2], *random.sample(others, 3), "tables/manifest"]:
        for how in ("flip", "remove") if soak else [random.choice(["flip", "flip", "remove"])]:
            shutil.rmtree(root)
            shutil.copytree(saved, root)
            if how == "flip":
                flip_a_bit(root / name, random.randrange(20, (root / name).stat().st_size), random.randrange(8))
            else:
                (root / name).unlink()
            result = corrected.run("snapshot", code=None)
            assert "is complete" in result.stderr, (name, how, result.stderr)
            assert result.exit_code == 0 if name in others else result.exit_code in (0, 3), (name, how)
            if name in evidence:
                corrected.run("repair", "--from", saved)
            assert_level(corrected)
            assert corrected.json("verify")["verdicts"]["tables"]["result"] == "passed", (name, how)


def test_a_rebuild_beside_a_damaged_record_file_loses_nothing(corrected, org, seeded, backup):
    path, before = first_record_file(corrected), shown_by(org)
    flip_a_bit(path)
    assert "repair --from" in corrected.run("verify", code=5).stderr
    assert path.name in corrected.run("rebuild", code=5).stderr
    assert held_in(corrected.archive) == before

    org.correct(*seeded.cell)
    org.run_call(seeded.calls[5])
    for _ in range(2):
        outcome = corrected.snapshot("--full", code=3)
        assert (outcome["status"], problems(outcome)) == ("complete", {"damaged"})
    assert_level(corrected)
    assert path.name in corrected.run("status").stdout
    assert "repair --from" in corrected.run("sql", "SELECT max(body) FROM records", code=5).stderr
    with duckdb.connect(corrected.archive / "archive.duckdb", read_only=True) as client:
        assert client.sql("SELECT count(*) FROM audit_trail").fetchall() == [(5,)]
        with pytest.raises(duckdb.Error, match="is damaged"):
            client.sql("SELECT count(*) FROM records").fetchall()

    corrected.run("repair", "--from", backup)
    corrected.snapshot()
    assert corrected.json("status")["damage"] == []
    assert corrected.json("verify")["verdicts"]["tables"]["result"] == "passed"


@pytest.mark.parametrize("tables_are_lost", [False, True])
def test_a_rebuild_beside_a_damaged_old_entry_loses_nothing(corrected, org, seeded, backup, tables_are_lost):
    (corrected.archive / entry_path(0)).write_bytes(b"ruined")
    if tables_are_lost:
        shutil.rmtree(corrected.archive / "tables")
    assert entry_path(0) in corrected.run("rebuild", code=5).stderr
    org.correct(*seeded.cell)
    assert problems(corrected.snapshot(code=3)) == {"damaged"}
    corrected.run("export", "csv", "-o", "-", code=5 if tables_are_lost else 0)
    corrected.run("repair", "--from", backup)
    corrected.snapshot()
    assert corrected.json("verify")["verdicts"]["tables"]["result"] == "passed"
    assert_level(corrected)


@pytest.mark.parametrize("lost", [["cache"], ["cache", "tables"]])
@pytest.mark.parametrize("seed", range(2))
def test_with_the_caches_lost_too_capture_goes_on_and_no_row_comes_twice(project, org, tmp_path, lost, seed, soak):
    random, truths = Random(seed), {}

    def change_and_snapshot(code):
        for _ in range(7):
            change_at_random(org, random, deletions=False)
        return project.snapshot("--full", code=code)["snapshot"]

    for _ in range(3):
        number = change_and_snapshot(code=0)
        truths[number] = shown_by(org)
    backup = shutil.copytree(project.archive, tmp_path / "backup")
    flip_a_bit(sorted(project.archive.glob("records/*"))[seed])
    for name in lost:
        shutil.rmtree(project.archive / name)
    for _ in range(8 if soak else 2):
        number = change_and_snapshot(code=3)
        truths[number] = shown_by(org)
    if "tables" in lost:
        assert "lacks the rows of a damaged file" in project.run("sql", "FROM calls", code=3).stderr
        project.run("export", "csv", "-o", "-", code=5)
        with pytest.raises(archiver.CheckFailedError):
            archiver.open_archive(project.archive)
        assert not (project.archive / "archive.duckdb").exists()
        assert project.json("status")["damage"]
    else:
        assert_level(project)

    project.run("repair", "--from", backup)
    number = change_and_snapshot(code=0)
    truths[number] = shown_by(org)
    for _ in range(2):
        assert {number: held_in(project.archive, number) for number in truths} == truths
        assert project.json("verify")["verdicts"]["tables"]["result"] == "passed"
        project.run("rebuild")


def test_an_erased_call_stays_out_while_the_record_of_its_erasure_is_unreadable(corrected, org, seeded, tmp_path):
    corrected.run("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes")
    backup, log = shutil.copytree(corrected.archive, tmp_path / "backup"), Log(corrected.archive)
    [own_records] = [file for file in log.head.files if file.first == log.head.records.first]
    (corrected.archive / own_records.path).unlink()
    shutil.rmtree(corrected.archive / "cache")
    org.now = log.head.time.replace(year=log.head.time.year + 1)
    [later] = org.add_calls(seeded.agent, 1)
    assert "erasure_unreadable" in problems(corrected.snapshot("--full", code=3))
    corrected.run("repair", "--from", backup)
    assert set(corrected.column("SELECT DISTINCT subject FROM records")) == {None, later, *seeded.calls[1:]}
    corrected.snapshot()
    assert corrected.open_gaps() == []


def test_nothing_is_erased_while_only_a_damaged_file_may_know_the_call(corrected, seeded):
    flip_a_bit(first_record_file(corrected))
    shutil.rmtree(corrected.archive / "cache")
    said = corrected.run("erase", "--call", seeded.calls[-1], "--reason", "Asked to", "--yes", code=5).stderr
    assert "nothing was erased" in said and "repair --from" in said


def test_packing_steps_around_a_damaged_file(corrected, org, seeded, backup, monkeypatch):
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 2)
    monkeypatch.setattr(damage, "due_for_a_check", lambda *args: [])
    path = sorted(corrected.archive.glob("records/*"))[1]
    flip_a_bit(path)
    for _ in range(4):
        org.correct(*seeded.cell)
        assert problems(corrected.snapshot(code=3)) == {"damaged"}
    assert len(Log(corrected.archive).record_files()) <= 4
    corrected.run("repair", "--from", backup)
    corrected.run("verify")
    assert_level(corrected)


def test_a_damaged_index_is_refilled_in_the_same_snapshot_wherever_the_damage_lies(corrected, org, seeded, soak):
    index, random = corrected.archive / "cache/index.sqlite", Random(3)
    pages = index.stat().st_size // 4096
    call = seeded.calls[0].encode()

    def zero(page):
        with index.open("r+b") as stream:
            stream.seek(page * 4096)
            stream.write(bytes(4096))

    damages = [lambda page=page: zero(page) for page in (range(pages) if soak else (0, 2, pages - 1))]
    damages += [lambda: zero(index.read_bytes().rindex(b'"publishedAt"') // 4096)]  # The end of a long body.
    # Inside a key, SQLite by itself would notice nothing, and the object would be stored again as new.
    damages += [lambda: flip_a_bit(index, index.read_bytes().index(seeded.run.encode() + b"/" + call) + 3)]
    damages += [lambda at=at: flip_a_bit(index, at, 3) for at in (18, 20, 63)]
    damages += [lambda: flip_a_bit(index, random.randrange(index.stat().st_size))] * (60 if soak else 2)
    for do_damage in damages:
        do_damage()
        counts = corrected.snapshot("--full")["counts"]
        assert (counts["new"], counts["changed"], counts["missing"]) == (0, 0, 0)
    corrected.run("verify")


def test_a_scheduled_export_has_a_damaged_table_file_derived_again(corrected, monkeypatch):
    monkeypatch.setattr(damage, "due_for_a_check", lambda *args: [])
    corrected.configure('[[export]]\nexporter = "jsonl"\noutput = "trail.jsonl"')
    flip_a_bit(max(corrected.archive.glob("tables/annotation_revisions/*")))
    corrected.snapshot()
    assert (corrected.directory / "trail.jsonl").read_text().count("\n") == 4
    corrected.run("verify")


def test_a_damaged_table_file_that_only_old_readers_use_is_cleared_by_the_next_snapshot(corrected):
    manifest = (corrected.archive / "tables/manifest").read_text()
    superseded = min(path for path in corrected.archive.glob("tables/*/*") if path.name not in manifest)
    flip_a_bit(superseded)
    assert superseded.name in corrected.run("verify", code=5).stdout
    corrected.snapshot()
    corrected.run("verify")


def test_the_scrub_reaches_every_file_in_turn_for_a_bounded_cost(corrected, monkeypatch):
    live = Log(corrected.archive).record_files()
    monkeypatch.setattr(damage, "_SCRUB_BYTES", 1000)
    turns = sum(file.size for file in live) // 1000 + 1
    checked = [damage.due_for_a_check(corrected.archive, live, turn) for turn in range(7, 7 + turns)]
    assert sorted(file.path for due in checked for file in due) == [file.path for file in live]


@pytest.mark.parametrize("number", [2, 3])
def test_an_entry_put_back_from_its_spare_is_reported_and_on_the_record(corrected, number):
    path = corrected.archive / entry_path(number)
    flip_a_bit(path, 200)
    damaged = path.read_bytes()
    assert "spare copy" in corrected.run("snapshot", "--quiet", code=3).stderr
    assert corrected.column("SELECT problems FROM snapshots WHERE snapshot = 4") == ["mended"]
    assert [kept.read_bytes() for kept in corrected.archive.glob("set-aside/*")] == [damaged]
    corrected.snapshot()
    corrected.run("verify")


def test_every_writer_tells_of_an_entry_that_it_put_back(corrected, seeded):
    for command in (["rotate-key"], ["erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes"], ["rebuild"]):
        (corrected.archive / entry_path(Log(corrected.archive).head.number)).unlink()
        assert "spare copy" in corrected.run(*command).stderr
    corrected.run("verify")


def test_going_on_from_a_shortened_log_keeps_its_records_until_an_erasure(corrected, org, seeded):
    for number in (2, 3):
        (corrected.archive / entry_path(number)).unlink()
    shutil.rmtree(corrected.archive / "cache")
    corrected.run("snapshot", code=5)
    assert "set-aside" in corrected.run("rebuild").stderr
    assert len(files_holding(corrected.archive / "set-aside", "why 1")) == 1
    corrected.snapshot()
    assert_level(corrected)
    corrected.run("verify")
    corrected.run("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes")
    assert list(corrected.archive.glob("set-aside/*")) == []


def test_records_under_another_archives_log_are_not_taken_for_leftovers(corrected, org, api, seeded, tmp_path):
    other = Project(tmp_path / "other", org, api)
    for _ in range(4):
        other.snapshot()
    other.run("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes")
    ours = list(corrected.archive.glob("records/*"))
    shutil.copytree(other.archive, corrected.archive, dirs_exist_ok=True)
    corrected.run("snapshot", code=2)
    corrected.run("rebuild")
    assert all(path.exists() for path in ours)


def test_a_mistake_in_a_query_is_never_taken_for_damage_nor_damage_for_a_mistake(corrected):
    for query in ("SELECT (1 COMPRESSION ZSTD)", "SELECT error('Thrift /tables/x.parquet') FROM calls"):
        assert "repair" not in corrected.run("sql", query, code=2).stderr
    [path] = corrected.archive.glob("tables/calls/*")
    for content in (b"ruined", path.read_bytes()[:8] + bytes(300) + path.read_bytes()[308:]):
        path.write_bytes(content)
        for row_format in ("table", "csv"):
            assert path.name in corrected.run("sql", "FROM calls", "--format", row_format, code=5).stderr
