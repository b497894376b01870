"""A check of part of an archive is a full check of that part, and says that it is only a part."""

import shutil

import pyarrow.parquet as pq
import pytest

from archiver.store import entries, files, records
from archiver.store.entries import entry_path
from archiver.store.log import Log
from archiver.store.signers import read_signers
from archiver.verification import extent
from archiver.verification.extent import Slice
from archiver.verification.verify import verify_archive
from tests.verification.test_verify import drop_caches, sign_again


@pytest.fixture
def checkpoint(corrected, org, seeded, tmp_path):
    """Taken before the last two of five snapshots."""
    (path := tmp_path / "checkpoint").write_text(corrected.run("checkpoint").stdout)
    for _ in range(2):
        org.correct(*seeded.cell)
        org.add_calls(seeded.agent, 5)
        corrected.snapshot()
    return path


@pytest.fixture
def slices(corrected, monkeypatch):
    monkeypatch.setattr(extent, "STRIPE", 12)
    signers = read_signers(corrected.signers)
    return lambda: (verify_archive(corrected.archive, signers, only_slice=Slice(number, 3)) for number in (1, 2, 3))


def damaged(path):
    path.chmod(0o600)
    original = path.read_bytes()
    path.write_bytes(original[:-20] + b"X" + original[-20:])
    return original


def test_since_a_checkpoint_it_reads_what_came_after_and_nothing_else(corrected, checkpoint):
    signers, log = read_signers(corrected.signers), Log(corrected.archive)
    for pattern in ("log/*/*", "records/*", "tables/annotation_revisions/*"):
        for path in sorted(corrected.archive.glob(pattern)):
            original = damaged(path)
            report = verify_archive(corrected.archive, signers, checkpoint.read_text(), since_checkpoint=True)
            path.write_bytes(original)
            is_new = int(path.name[:9]) > 3 or path.name == "000000003.entry"
            assert report.outcome == ("failed" if is_new else "passed"), path
    chain = corrected.json("verify", "--since-checkpoint", checkpoint)["verdicts"]["chain"]
    assert chain["facts"]["records_read"] == log.head.records.end - log.entry(3).records.end
    assert "3 of 6 log entries" in chain["summary"] and "left unread" in chain["summary"]
    assert not (corrected.archive / "jobs/verify.json").exists()


def test_a_rollback_to_before_the_checkpoint_fails(corrected, tmp_path):
    earlier = shutil.copytree(corrected.archive, tmp_path / "earlier")
    corrected.snapshot()
    (tmp_path / "checkpoint").write_text(corrected.run("checkpoint").stdout)
    options = ("--signers", corrected.signers, "--since-checkpoint", tmp_path / "checkpoint")
    assert "were dropped" in corrected.run("verify", earlier, *options, code=5).stdout


@pytest.mark.parametrize("trick", ["change another record", "keep the erased record"])
def test_old_records_that_were_rewritten_since_are_checked(corrected, seeded, checkpoint, slices, trick):
    before = records.from_arrow(pq.read_table(corrected.archive / Log(corrected.archive).record_files()[0].path))
    corrected.run("erase", "--call", seeded.calls[5], "--reason", "request", "--yes")
    corrected.run("verify", "--since-checkpoint", checkpoint)
    file = Log(corrected.archive).record_files()[0]
    held = records.from_arrow(pq.read_table(corrected.archive / file.path))
    if trick == "change another record":
        held[0].body = b"{}"
        held[0].hash = held[0].compute_hash()
    pq.write_table(
        records.to_arrow(before if trick == "keep the erased record" else held), corrected.archive / file.path
    )

    def relist(entry):
        [listed] = [listed for listed in entry["files"] if listed["path"] == file.path]
        listed["sha256"] = files.sha256(corrected.archive / file.path)

    sign_again(corrected, entry_path(6), entries.NAMESPACE, relist)
    drop_caches(corrected)
    assert file.path in corrected.run("verify", "--since-checkpoint", checkpoint, code=5).stdout
    assert any(report.outcome == "failed" for report in slices())


def test_the_slices_together_check_every_file(corrected, checkpoint, slices):
    reports = list(slices())
    facts = [report.verdicts["chain"].facts for report in reports]
    assert all(report.ok for report in reports) and any(one["records_read"] < one["records"] for one in facts)
    for pattern in ("records/*", "tables/annotation_revisions/*", "archive.duckdb"):
        for path in sorted(corrected.archive.glob(pattern)):
            original = damaged(path)
            assert any(report.outcome == "failed" for report in slices()), path
            path.write_bytes(original)
    assert "Slice 2 of 3" in corrected.run("verify", "--slice", "2/3").stdout


@pytest.mark.parametrize("text", ["0/3", "4/3", "3", "1/0", ""])
def test_what_is_no_slice_is_refused(project, text):
    assert "like 3/7" in project.run("verify", "--slice", text, code=2).stderr
