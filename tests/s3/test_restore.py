import shutil
from threading import Event

import pytest

import archiver
from archiver.repository import repository
from archiver.store import record_files
from archiver.store.entries import entry_path
from archiver.store.log import Log
from archiver.store.signing import fingerprint
from tests.project import Project, run_cli
from tests.s3.store import erase, live_files, mirror, permanent_files, restore
from tests.truth import held_in


@pytest.fixture
def mirrored(filled, revise, store):
    revise()
    mirror(filled, store)
    return filled


@pytest.fixture
def target(tmp_path):
    return tmp_path / "restored"


def test_a_restore_gives_the_same_head_and_trail_and_snapshots_go_on(mirrored, seeded, revise, store):
    def state():
        return permanent_files(mirrored.archive), mirrored.run("export", "csv", "--output", "-").stdout_bytes

    before = state()
    assert before[1].count("Zoë 予約".encode()) == 2
    shutil.rmtree(mirrored.archive)
    said = restore(mirrored, store, mirrored.archive)
    assert "Signed by the trusted key" in said
    assert "`archiver snapshot` goes on" in said
    assert state() == before
    assert not [path for path in [mirrored.archive, *mirrored.archive.rglob("*")] if path.stat().st_mode & 0o077]
    mirrored.run("verify")
    revise()
    assert mirrored.column("SELECT revision FROM audit_trail ORDER BY 1") == [1, 2, 3]
    assert "1 log entry" in mirror(mirrored, store)


def test_a_restore_with_no_config_says_what_is_unchecked_and_how_to_go_on(mirrored, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = run_cli("restore", store.url, "archive", code=3).stderr
    assert "anyone could have signed" in said
    assert fingerprint(Log(mirrored.archive).head.key) in said
    (tmp_path / "archive.toml").write_text('archive = "archive"')
    here = {"ARCHIVER_CONFIG": str(tmp_path / "archive.toml")}
    mirrored.run("rotate-key", "--lost", env=here)
    assert "Snapshot 3 is complete" in mirrored.run("snapshot", env=here).stderr


def test_a_mirror_signed_by_a_stranger_is_refused(mirrored, store, target, tmp_path):
    stranger = Project(tmp_path / "stranger", mirrored.org, mirrored.api)
    assert "not a trusted signer" in restore(stranger, store, target, code=5)
    assert "not a trusted signer" in restore(mirrored, store, target, "--signers", stranger.signers, code=5)
    assert not target.exists()
    restore(stranger, store, target, "--signers", mirrored.signers)


def test_a_tampered_mirror_is_refused_and_leaves_nothing(mirrored, store, target):
    names = [name for name in store.names() if name != "mirror.json"]
    assert len(names) == 5
    for name in names:
        content = store.read(name)
        store.write(name, content[:-60] + bytes([content[-60] ^ 1]) + content[-59:])
        assert name in restore(mirrored, store, target, code=5)
        store.delete(name)
        assert f"{name} is missing" in restore(mirrored, store, target, code=5)
        assert not target.exists()
        store.write(name, content)


def test_a_checkpoint_exposes_a_mirror_that_was_rolled_back(mirrored, store, target, tmp_path):
    (tmp_path / "checkpoint").write_text(mirrored.run("checkpoint").stdout)
    restore(mirrored, store, tmp_path / "whole", "--against", tmp_path / "checkpoint")
    store.delete(entry_path(2))
    store.delete("mirror.json")
    restore(mirrored, store, target, "--against", tmp_path / "checkpoint", code=5)


def test_up_to_restores_what_lies_before_the_damage(mirrored, store, target):
    store.delete(live_files(mirrored)[-1])
    assert "`--up-to 1` would restore snapshot 1" in restore(mirrored, store, target, code=5)
    assert "new prefix" in restore(mirrored, store, target, "--up-to", 1)
    assert Log(target).head.number == 1


def test_a_path_in_an_entry_cannot_lead_outside_the_directory(mirrored, store, target, proxy):
    name = entry_path(1)
    store.write(name, store.read(name).replace(live_files(mirrored)[0].encode(), b"records/../../../escaped"))
    proxy.reset()
    assert "not a readable log entry" in restore(mirrored, store, target, code=5)
    assert not [request for request in proxy.requests if "escaped" in request.name]
    assert not (target.parent / "escaped").exists()


def test_an_unfinished_mirror_restores_its_newest_whole_entry_and_says_so(filled, seeded, revise, store, proxy, target):
    mirror(filled, store)
    revise()
    erase(filled, seeded.calls[0])
    erasure_is_on_its_way = Event()

    def is_entry_2(request):
        """Entries go side by side, and a failure stops those that have not begun."""
        if request[:2] == ("PUT", entry_path(3)):
            erasure_is_on_its_way.set()
        return request[:2] == ("PUT", entry_path(2)) and erasure_is_on_its_way.wait(30)

    proxy.refuse(is_entry_2)
    mirror(filled, store, code=1)
    said = restore(filled, store, target, code=3)
    assert "Restored snapshot 1 (log entry 1)" in said
    assert "run `archiver erase` again" in said
    filled.run("verify", target)


def test_a_folder_with_files_in_it_is_left_alone(mirrored, store):
    before = permanent_files(mirrored.archive)
    assert "is not empty" in restore(mirrored, store, mirrored.archive, code=2)
    assert permanent_files(mirrored.archive) == before


def test_a_killed_restore_leaves_no_archive_and_can_be_repeated(mirrored, store, proxy, target):
    proxy.intercept = lambda request: process.kill() if request.name == live_files(mirrored)[0] else None
    with mirrored.spawn("restore", store.url, target) as process:
        process.communicate()
    assert process.returncode < 0
    assert "There is no archive" in mirrored.run("--archive", target, "snapshots", code=1).stderr
    proxy.reset()
    restore(mirrored, store, target)
    assert permanent_files(target) == permanent_files(mirrored.archive)


def test_an_empty_prefix_is_no_mirror(project, store, target):
    assert "holds no mirror" in restore(project, store, target, code=2)
    assert not target.exists()


@pytest.fixture
def packed_past_a_hole(filled, revise, store, monkeypatch):
    """The mirror lacks entry 4, and has the records of entries 2 and 3 only in a later packing."""
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 4)
    for _ in range(4):
        revise()
        mirror(filled, store)
    assert Log(filled.archive).head.type == "rewrite"
    return filled


def restore_up_to_3(project, store, target):
    store.delete(entry_path(4))
    assert "`--up-to 3` would restore snapshot 3" in restore(project, store, target, code=5)
    assert "Restored snapshot 3" in restore(project, store, target, "--up-to", 3)
    assert held_in(target) == held_in(project.archive, 3)
    project.run("verify", target, "--signers", project.signers)


def test_up_to_gives_everything_before_a_hole_though_a_later_packing_took_its_files(packed_past_a_hole, store, target):
    restore_up_to_3(packed_past_a_hole, store, target)
    assert Log(target).head.number == 3


def test_files_that_cannot_be_made_again_byte_for_byte_are_listed_by_a_new_entry(
    packed_past_a_hole, store, target, monkeypatch
):
    monkeypatch.setattr(record_files, "_ROW_GROUP_BYTES", 500)  # As another release would, it writes other bytes.
    restore_up_to_3(packed_past_a_hole, store, target)
    assert (Log(target).head.number, Log(target).head.type) == (4, "rewrite")
    monkeypatch.chdir(target.parent)
    assert "has the key" in run_cli("restore", store.url, "keyless", "--up-to", 3, code=2).stderr
    assert not (target.parent / "keyless").exists()


def test_up_to_keeps_a_later_erasure(packed_past_a_hole, seeded, store, target):
    erase(packed_past_a_hole, seeded.calls[0])
    mirror(packed_past_a_hole, store)
    restore_up_to_3(packed_past_a_hole, store, target)
    with archiver.open_archive(target) as restored:
        assert restored.sql("SELECT revision, erased FROM audit_trail ORDER BY 1").fetchall() == [
            (number, True) for number in (1, 2, 3)
        ]


def test_an_archive_with_no_snapshot_is_never_offered_as_the_way_out(mirrored, store, target):
    store.delete(live_files(mirrored)[0])
    assert "--up-to" not in restore(mirrored, store, target, code=5)
    assert "no snapshot can be restored" in restore(mirrored, store, target, "--up-to", 2, code=5)
    assert not target.exists()


def test_repair_takes_from_a_mirror_only_what_is_damaged(mirrored, store, proxy):
    whole, name = permanent_files(mirrored.archive), live_files(mirrored)[0]
    (mirrored.archive / name).write_bytes(b"ruined")
    (mirrored.archive / entry_path(0)).unlink()
    proxy.reset()
    assert "Put back 2 files" in mirrored.run("repair", "--from", store.url).stderr
    assert permanent_files(mirrored.archive) == whole
    assert proxy.writes() == []
    assert {request.name for request in proxy.requests} == {"", name, entry_path(0)}
