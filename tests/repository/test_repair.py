"""`repair` takes from a copy only what was signed, and says what it could not find."""

import json
import shutil

import pytest

from archiver.repository import repository
from archiver.store.entries import NAMESPACE, entry_path
from archiver.store.log import Log
from archiver.store.signing import SigningKey
from tests.exports.conftest import contents
from tests.project import Project, run_cli
from tests.repository.conftest import first_record_file, flip_a_bit
from tests.retention.test_erase import files_holding
from tests.s3.store import permanent_files
from tests.sabotage import run_killed, sabotage
from tests.truth import assert_level


def test_it_puts_back_entries_and_record_files_with_no_key_and_leaves_the_copy_alone(corrected, backup):
    root, whole, copy = corrected.archive, permanent_files(corrected.archive), contents(backup)
    shutil.rmtree(root / "cache")
    flip_a_bit(first_record_file(corrected))
    flip_a_bit(root / entry_path(1))
    for path in (root / entry_path(0), root / entry_path(3), max(root.glob("records/*"))):
        path.unlink()
    assert "Put back 5 files" in run_cli("--archive", root, "repair", "--from", backup).stderr
    assert (permanent_files(root), contents(backup)) == (whole, copy)
    assert len(list(root.glob("set-aside/*"))) == 2
    corrected.run("verify")
    assert "already as it was signed" in corrected.run("repair", "--from", backup).stderr


def test_it_names_what_the_copy_lacks_and_a_second_copy_can_finish(corrected, backup, tmp_path):
    second = shutil.copytree(backup, tmp_path / "second")
    one, other, _ = sorted(corrected.archive.glob("records/*"))
    for path in (one, other, backup / "records" / one.name):
        flip_a_bit(path, bit=int(path.is_relative_to(backup)))
    damaged = one.read_bytes()
    put_back, still_wrong = corrected.run("repair", "--from", backup, code=3).stderr.split("Still wrong")
    assert other.name in put_back and one.name in still_wrong
    assert one.name in corrected.run("repair", "--from", backup, code=5).stderr
    assert one.read_bytes() == damaged
    corrected.run("repair", "--from", second)
    corrected.run("verify")


def test_a_lost_newest_entry_that_the_copy_lacks_too_is_not_passed_over(corrected, org, seeded, backup):
    corrected.snapshot()
    (corrected.archive / entry_path(4)).unlink()
    shutil.rmtree(corrected.archive / "cache")
    assert entry_path(4) in corrected.run("repair", "--from", backup, code=5).stderr
    corrected.run("snapshot", code=5)


def test_an_older_copy_brings_back_nothing_that_was_erased(corrected, seeded, backup):
    corrected.run("erase", "--call", seeded.calls[-1], "--reason", "Asked to", "--yes")
    (corrected.archive / Log(corrected.archive).record_files()[0].path).unlink()
    corrected.run("repair", "--from", backup, code=5)
    assert files_holding(corrected.archive, seeded.calls[-1]) == []


@pytest.mark.parametrize("trick", ["another key", "a key called lost", "a changed entry"])
def test_a_copy_cannot_add_or_change_history(corrected, backup, trick):
    log, stranger = Log(backup), SigningKey.generate()
    entry = json.loads(log.document(3).partition(b"\n")[0]) | {"key": stranger.public_key}
    if trick == "a changed entry":
        for root in (corrected.archive, backup):
            (root / entry_path(2)).unlink()
        shutil.rmtree(corrected.archive / "cache")
        entry |= {"number": 2, "previous": log.hash(1)}
    else:
        entry |= {"number": 4, "previous": log.hash(3), "files": []}
    if trick == "a key called lost":
        entry |= {"type": "rotate", "rotation": {"retired_key": log.head.key, "endorsement": None}}
    (backup / entry_path(entry["number"])).write_bytes(stranger.sign_document(json.dumps(entry).encode(), NAMESPACE))
    before = permanent_files(corrected.archive)
    corrected.run("repair", "--from", backup, code=5 if trick == "a changed entry" else 0)
    assert permanent_files(corrected.archive) == before


def test_a_log_that_is_all_gone_comes_back_only_from_a_copy_of_this_archive(corrected, backup, org, api, tmp_path):
    shutil.rmtree(corrected.archive / "log")
    for command in ("snapshot", "init", "status"):
        assert "repair --from" in corrected.run(command, code=1).stderr
    other = Project(tmp_path / "other", org, api)
    assert "not known to be a copy" in corrected.run("repair", "--from", other.archive, code=2).stderr
    corrected.run("repair", "--from", backup)
    assert permanent_files(corrected.archive) == permanent_files(backup)
    corrected.run("verify")


def test_a_copy_that_went_its_own_way_does_not_replace_our_newest_entry(corrected, backup):
    corrected.snapshot()
    corrected.run("--archive", backup, "snapshot")
    whole = permanent_files(corrected.archive)
    flip_a_bit(corrected.archive / entry_path(4))
    corrected.run("repair", "--from", backup)
    assert permanent_files(corrected.archive) == whole


def test_a_wrong_source_is_named(corrected, org, api, tmp_path):
    other = Project(tmp_path / "other", org, api)
    for source, said in {
        other.archive: "a different archive",
        other.directory: "has no log/",
        tmp_path / "nowhere": "There is no folder",
        "gs://bucket/x": "No plugin can open",
    }.items():
        assert said in corrected.run("repair", "--from", source, code=2).stderr


def test_a_damaged_file_that_packing_retired_is_set_aside(corrected, org, seeded, backup, monkeypatch):
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 2)
    corrected.snapshot()
    flip_a_bit(corrected.archive / Log(corrected.archive).head.rewrite.retired[0])
    corrected.run("verify", code=5)
    assert "no longer needed" in corrected.run("repair", "--from", backup).stderr
    corrected.run("verify")


def test_a_repair_that_is_killed_can_be_run_again(corrected, backup, tmp_path, soak):
    flip_a_bit(first_record_file(corrected))
    flip_a_bit(corrected.archive / entry_path(0))
    damaged = shutil.copytree(corrected.archive, tmp_path / "damaged")
    with pytest.MonkeyPatch.context() as patch:
        steps = sabotage(patch, None, None)
        corrected.run("repair", "--from", backup)
    for step in [step for step in steps if soak or step.startswith("link")]:
        shutil.rmtree(corrected.archive)
        shutil.copytree(damaged, corrected.archive)
        run_killed(corrected, step, "repair", "--from", backup)
        corrected.run("repair", "--from", backup)
        corrected.run("verify")
        assert_level(corrected)
