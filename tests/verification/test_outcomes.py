"""A check passes, fails, or cannot be made. Only the first is exit 0, and only the second is called damage."""

import json
import os
import shutil
import subprocess
from random import Random
from unittest.mock import Mock

import duckdb
import pyarrow as pa
import pytest

from archiver.store import entries, files
from archiver.store.entries import entry_path
from archiver.store.log import Log
from archiver.store.signers import read_signers
from archiver.verification import contents, tables, verify
from tests.project import run_cli
from tests.verification.test_verify import drop_caches, sign_again


def results(project, *args, code):
    report = project.json("verify", *args, code=code)
    assert report["ok"] == (code == 0)
    return {name: verdict["result"] for name, verdict in report["verdicts"].items()}


def test_with_no_key_to_trust_the_signer_cannot_be_checked(corrected):
    done = run_cli("verify", corrected.archive, "--json", code=3)
    report = json.loads(done.stdout)
    assert (report["ok"], report["outcome"]) == (False, "could not check")
    assert report["verdicts"]["chain"]["result"] == "passed" and "--signers" in done.stderr


def test_an_auditors_copy_passes_moved_or_without_its_caches(corrected, tmp_path):
    copy = shutil.copytree(corrected.archive, tmp_path / "copy")
    run_cli("verify", copy, "--signers", corrected.signers)
    for path in set(copy.iterdir()) - {copy / "log", copy / "records"}:
        files.remove(path)
    run_cli("verify", copy, "--signers", corrected.signers)


def test_the_exit_code_does_not_depend_on_anyone_reading_the_output(corrected):
    (corrected.archive / entry_path(1)).unlink()
    reader, writer = os.pipe()
    os.close(reader)
    assert corrected.spawn("verify", stdout=writer, stderr=subprocess.DEVNULL).wait() == 5
    os.close(writer)


def test_what_a_desktop_leaves_is_no_damage(corrected):
    for name in ("log/.DS_Store", "log/000000/._000000001.entry", "records/Thumbs.db", "records/.nfs0001"):
        (corrected.archive / name).write_bytes(b"x")
    assert corrected.run("verify").stdout.count("no part of the archive") == 4


@pytest.mark.parametrize(("module", "name"), [(contents, "_read_group"), (tables.database, "read_catalog")])
def test_a_lack_of_memory_or_permission_is_no_damage(corrected, monkeypatch, module, name):
    for error in (MemoryError(), pa.ArrowMemoryError(), duckdb.OutOfMemoryException(), PermissionError(13, "Denied")):
        monkeypatch.setattr(module, name, Mock(side_effect=error))
        assert results(corrected, code=3)["chain"] == "could not check"


def test_an_erasure_in_the_middle_of_it_is_no_damage(corrected, seeded, monkeypatch):
    check_records, erased = verify.check_records, []

    def erase_first(*args):
        if not erased:
            erased.append(corrected.spawn("erase", "--call", seeded.calls[0], "--reason", "x", "--yes").wait())
        check_records(*args)

    monkeypatch.setattr(verify, "check_records", erase_first)
    assert corrected.json("verify")["verdicts"]["chain"]["facts"]["erased_records"] and erased == [0]


def test_a_newer_format_cannot_be_checked_but_a_changed_digit_is_damage(corrected):
    path = corrected.archive / entry_path(3)
    path.write_bytes(path.read_bytes().replace(b'"format":2', b'"format":3'))
    assert results(corrected, code=5)["chain"] == "failed"
    sign_again(corrected, entry_path(3), entries.NAMESPACE, lambda entry: None)
    assert "passed" not in results(corrected, code=3).values()
    assert "Upgrade archiver" in corrected.run("verify", code=3).stderr


def test_no_changed_byte_or_removed_file_in_the_log_or_the_records_passes(corrected, seeded, soak):
    corrected.run("erase", "--call", seeded.calls[0], "--reason", "request", "--yes")
    corrected.run("rotate-key")
    corrected.snapshot()
    checkpoint, signers, random = corrected.run("checkpoint").stdout, read_signers(corrected.signers), Random(1)
    newest = corrected.archive / entry_path(Log(corrected.archive).head.number)
    drop_caches(corrected)
    for path in [*sorted(corrected.archive.glob("log/*/*")), *sorted(corrected.archive.glob("records/*"))]:
        original = path.read_bytes()
        everywhere = range(len(original))
        for at in everywhere if soak else [0, len(original) - 1, *random.sample(everywhere, 20)]:
            path.write_bytes(original[:at] + bytes([original[at] ^ 1 << random.randrange(8)]) + original[at + 1 :])
            assert verify.verify_archive(corrected.archive, signers).outcome == "failed", (path, at)
        path.unlink()
        against = checkpoint if path == newest else None
        assert verify.verify_archive(corrected.archive, signers, against).outcome == "failed", path
        path.write_bytes(original)
    corrected.run("verify")
