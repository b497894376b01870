import itertools
import shutil
import signal
import threading

import pytest
from botocore.exceptions import ClientError

from archiver.store.entries import entry_path
from archiver.store.log import Log
from archiver_s3.bucket import PART_BYTES
from tests.project import Project
from tests.s3.store import live_files, mirror, permanent_files, restore


def test_a_mirror_holds_the_log_and_records_and_a_second_run_uploads_nothing(filled, store, proxy):
    mirror(filled, store)
    assert {name: store.read(name) for name in store.names() if name != "mirror.json"} == permanent_files(
        filled.archive
    )
    assert proxy.uploaded() == [entry_path(0), *live_files(filled), entry_path(1), "mirror.json"]
    proxy.reset()
    assert "up to date" in mirror(filled, store)
    assert proxy.writes() == []


def test_a_routine_run_costs_the_same_however_long_the_log(filled, revise, vault, proxy):
    def requests_for_one_snapshot():
        mirror(filled, vault)
        revise()
        proxy.reset()
        mirror(filled, vault)
        return [request.method for request in proxy.requests]

    early = requests_for_one_snapshot()
    for _ in range(4):
        revise()
    assert requests_for_one_snapshot() == early
    [listing] = [request.query for request in proxy.requests if "list-type" in request.query]
    assert "000000005.entry" in listing.partition("start-after=")[2]
    assert len(vault.versions("mirror.json")) == 1


def test_a_mirror_killed_in_a_multipart_upload_resumes(project, large_file, store, proxy, tmp_path):
    reached, killed = threading.Event(), threading.Event()

    def stall(request):
        if request.method == "POST" and "uploadId" in request.query:
            reached.set()
            killed.wait()
            return 503, b""
        return None

    proxy.intercept = stall
    with project.spawn("export", "s3", "--mirror", "--output", store.url) as process:
        try:
            assert reached.wait(120)
        finally:
            process.kill()
            killed.set()
    assert process.returncode == -signal.SIGKILL
    assert store.uploads(large_file.path)
    proxy.reset()
    mirror(project, store)
    assert entry_path(0) not in proxy.uploaded()
    assert store.head(large_file.path)["ETag"].endswith(f'-{large_file.size // PART_BYTES + 1}"')
    assert store.uploads(large_file.path) == []
    restore(project, store, tmp_path / "restored")
    assert permanent_files(tmp_path / "restored") == permanent_files(project.archive)


def test_a_mirror_cut_off_at_any_write_of_a_packing_stays_restorable(
    filled, revise, eager_packing, store, proxy, tmp_path
):
    mirror(filled, store)
    revise()
    revise()
    assert Log(filled.archive).head.type == "rewrite"
    heads = []
    for attempt in range(20):
        # Each run gets one write further than the last.
        writes = itertools.count()
        proxy.refuse(lambda request, writes=writes: request.method in ("PUT", "POST") and next(writes) > 0)
        result = filled.run("export", "s3", "--mirror", "--output", store.url, code=None)
        restored = tmp_path / f"restored-{attempt}"
        assert filled.run("restore", store.url, restored, code=None).exit_code in (0, 3)
        heads.append(Log(restored).head.number)
        if result.exit_code == 0:
            break
    assert heads == sorted(heads)
    assert (result.exit_code, heads[0], heads[-1]) == (0, 1, 4)
    assert store.names("records/") == live_files(filled)


def test_a_locked_entry_cannot_be_deleted_and_records_stay_erasable(filled, vault):
    mirror(filled, vault, "--lock", "compliance", "--lock-days", 2)
    assert len(vault.versions("log/")) == 2
    for name, version in vault.versions("log/"):
        assert vault.head(name)["ObjectLockMode"] == "COMPLIANCE"
        with pytest.raises(ClientError, match="WORM"):
            vault.delete(name, VersionId=version)
    assert "ObjectLockMode" not in vault.head(live_files(filled)[0])


@pytest.mark.parametrize("checksum", ["sha256", "md5"])
def test_large_files_are_locked_and_encrypted_like_small_ones(project, large_file, vault, checksum):
    lock = ("--lock", "governance", "--lock-days", 2, "--lock-records")
    mirror(project, vault, *lock, "--sse", "aws:kms", "--sse-kms-key-id", "test-key", "--checksum", checksum)
    for name in (large_file.path, entry_path(1)):
        head = vault.head(name)
        assert (head["ObjectLockMode"], head["ServerSideEncryption"]) == ("GOVERNANCE", "aws:kms")
        assert (head["ObjectLockRetainUntilDate"] - head["LastModified"]).total_seconds() == pytest.approx(172800, 0.01)
        assert vault.read(name) == (project.archive / name).read_bytes()


def test_a_prefix_that_holds_another_archive_is_refused(filled, store, proxy, tmp_path):
    mirror(filled, store)
    proxy.reset()
    other = Project(tmp_path / "other", filled.org, filled.api)
    assert "a different archive" in mirror(other, store, code=2)
    for name in store.names("log/"):
        store.delete(name)
    assert "record files but no log" in mirror(other, store, code=2)
    assert proxy.writes() == []


def test_a_mirror_that_is_ahead_or_diverged_is_refused(filled, revise, store, proxy, tmp_path):
    shutil.copytree(filled.archive, tmp_path / "backup")
    revise()
    mirror(filled, store)
    shutil.rmtree(filled.archive)
    (tmp_path / "backup").rename(filled.archive)
    proxy.reset()
    assert "goes on to entry 2" in mirror(filled, store, code=5)
    revise()
    revise()
    assert "has another entry 2" in mirror(filled, store, code=5)
    assert proxy.writes() == []


@pytest.mark.parametrize("pattern", ["records/*", entry_path(0)])
def test_a_file_that_was_changed_locally_is_not_mirrored(filled, store, pattern):
    [path] = filled.archive.glob(pattern)
    name = str(path.relative_to(filled.archive))
    path.write_bytes(path.read_bytes().replace(b"PAR1", b"PAR2").replace(b'"archiver ', b'"archivex '))
    assert name in mirror(filled, store, code=5)
    assert not {name, entry_path(1)} & set(store.names())


def test_an_object_that_appears_just_before_a_write_is_not_overwritten(filled, store, proxy):
    [name] = live_files(filled)
    proxy.intercept = lambda request: store.write(name, b"theirs") if request[:2] == ("PUT", name) else None
    assert "exists with other content" in mirror(filled, store, code=1)
    assert store.read(name) == b"theirs"
    assert store.names("log/") == [entry_path(0)]


def test_recheck_puts_back_what_was_deleted_from_the_mirror(filled, revise, store):
    revise()
    mirror(filled, store)
    whole = store.names()
    store.delete(entry_path(1))
    store.delete(live_files(filled)[0])
    assert "1 log entry and 1 record file" in mirror(filled, store, "--recheck")
    assert store.names() == whole


def test_a_scheduled_mirror_that_fails_is_caught_up(filled, store, proxy):
    filled.configure(f'[[export]]\nexporter = "s3"\noutput = "{store.url}"\noptions = {{ mirror = true }}\n')
    proxy.refuse(lambda request: True)
    assert [problem["code"] for problem in filled.snapshot(code=3)["problems"]] == ["export_failed"]
    proxy.reset()
    filled.snapshot()
    assert store.names("log/") == [entry_path(number) for number in range(4)]
