import io
import json

import pyarrow.parquet

from archiver.store.entries import entry_path
from tests.s3.store import erase, live_files, mirror, restore

LOCK_RECORDS = ("--lock", "governance", "--lock-days", 1, "--lock-records")


def subjects(store):
    """The calls that any version of any record file is about."""
    found = set()
    for name, version in store.versions("records/"):
        content = store.s3.get_object(**store.at(name), VersionId=version)["Body"].read()
        found.update(pyarrow.parquet.read_table(io.BytesIO(content))["subject"].to_pylist())
    return found


def lift_locks(store):
    for name, version in store.versions("records/"):
        store.s3.put_object_retention(**store.at(name), VersionId=version, Retention={}, BypassGovernanceRetention=True)


def test_an_erasure_reaches_old_versions_and_leftovers(filled, seeded, vault, tmp_path):
    mirror(filled, vault)
    [name] = live_files(filled)
    content = vault.read(name)
    for copy in (name, "records/000000001-7.parquet", "records/000000002-0.parquet", "records/000000009-0.parquet"):
        vault.write(copy, content)
    assert seeded.calls[0] in subjects(vault)
    vault.delete("records/000000002-0.parquet")  # Its content stays, as a version.
    erase(filled, seeded.calls[0])
    mirror(filled, vault)
    assert [name for name, _ in vault.versions("records/")] == live_files(filled)
    assert subjects(vault) & set(seeded.calls) == set(seeded.calls[1:])
    assert "intact" in restore(filled, vault, tmp_path / "restored")


def test_objects_that_are_not_the_archives_are_left_alone(filled, seeded, store):
    store.write("records/notes.txt", b"mine")
    mirror(filled, store)
    erase(filled, seeded.calls[0])
    mirror(filled, store, "--checksum", "md5")
    assert store.names("records/") == [*live_files(filled), "records/notes.txt"]


def test_a_mirror_that_is_behind_never_uploads_erased_content(filled, seeded, store, proxy):
    [name] = live_files(filled)
    content = (filled.archive / name).read_bytes()
    erase(filled, seeded.calls[0])
    (filled.archive / name).write_bytes(content)  # As an erasure that was cut short leaves it.
    mirror(filled, store)
    assert sorted(name for name in proxy.uploaded() if name.startswith("records/")) == live_files(filled)
    assert seeded.calls[0] not in subjects(store)


def test_an_erasure_during_a_run_is_passed_on_by_that_run(filled, seeded, store, proxy):
    [name] = live_files(filled)

    def erase_meanwhile(request):
        if request[:2] == ("PUT", name):
            with filled.spawn("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes") as process:
                process.communicate()

    proxy.intercept = erase_meanwhile
    mirror(filled, store)
    assert name in proxy.uploaded()
    assert subjects(store) & set(seeded.calls) == set(seeded.calls[1:])


def test_an_erasure_drops_the_parts_of_an_unfinished_upload(project, seeded, large_file, store, proxy):
    proxy.refuse(lambda request: "uploadId" in request.query and request.method != "PUT")
    mirror(project, store, code=1)
    assert store.uploads(large_file.path)
    proxy.reset()
    erase(project, seeded.calls[0])
    mirror(project, store)
    assert store.uploads(large_file.path) == []


def test_erased_content_under_a_lock_is_reported_until_a_daily_retry_removes_it(filled, seeded, vault, proxy):
    mirror(filled, vault, *LOCK_RECORDS)
    erase(filled, seeded.calls[0])
    assert "erased content may remain in 1 copy" in mirror(filled, vault, code=3)
    assert entry_path(2) in vault.names()

    lift_locks(vault)
    proxy.reset()
    mirror(filled, vault, code=3)
    assert [request.method for request in proxy.requests] == ["GET"] * 3

    bookmark = json.loads(vault.read("mirror.json"))
    vault.write("mirror.json", json.dumps(bookmark | {"retry_at": bookmark["retry_at"] - 24 * 3600}))
    assert "deleted 1 retired copy" in mirror(filled, vault)
    assert seeded.calls[0] not in subjects(vault)


def test_locked_copies_without_erased_content_are_no_failure(filled, seeded, revise, eager_packing, vault):
    mirror(filled, vault)
    revise()
    mirror(filled, vault, *LOCK_RECORDS)
    revise()
    assert "keeps 1 retired copy" in mirror(filled, vault)
    erase(filled, seeded.calls[-1])
    assert "keeps 1 retired copy" in mirror(filled, vault)
    assert seeded.calls[-1] not in subjects(vault)
    lift_locks(vault)
    mirror(filled, vault, "--recheck")
    assert [name for name, _ in vault.versions("records/")] == live_files(filled)
