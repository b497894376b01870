"""An archive of each released format, frozen, that every later release must open, verify and go on with."""

import json
import shutil
from pathlib import Path

import pytest

from archiver.store import entries
from tests.project import run_cli
from tests.store.reference_reader import holds_in_force, read_archive, stubs_of
from tests.verification.test_verify import sign_again

RETENTION = "2-retention"
"""It uses the features `holds`, `expiry` and `member_erasure`."""


@pytest.fixture(params=[*range(1, entries.FORMAT + 1), RETENTION])
def frozen(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(str(request.param)), tmp_path / "frozen")


def verify(frozen, archive):
    run_cli("verify", archive, "--signers", frozen / "allowed_signers", "--against", frozen / "checkpoints")


def test_it_verifies_and_gives_the_answers_that_it_gave_then(frozen):
    for _ in range(2):
        verify(frozen, frozen / "archive")
        for answer in map(json.loads, (frozen / "answers.jsonl").read_text().splitlines()):
            rows = run_cli("--archive", frozen / "archive", "sql", answer["query"], "--format", "json").stdout
            assert json.loads(rows) == answer["rows"]
        run_cli("--archive", frozen / "archive", "rebuild")


def test_snapshots_go_on_from_it_without_bringing_back_the_erased_call(frozen, project, seeded):
    shutil.rmtree(project.archive)
    shutil.copytree(frozen / "archive", project.archive)
    shutil.copy(frozen / "allowed_signers", project.signers)
    (project.directory / "keys/signing_key").unlink()
    project.run("rotate-key", "--lost")
    assert project.snapshot("--full")["snapshot"] == 5
    assert project.column("SELECT count(*) FROM production_runs WHERE missing_since IS NULL") == [19]
    project.run("verify", "--against", frozen / "checkpoints")


def test_a_reader_written_from_the_specification_checks_it_with_ssh_keygen(frozen, tmp_path):
    log, records = read_archive(frozen / "archive", frozen / "allowed_signers", tmp_path)
    assert {entry["type"] for entry in log} - {"hold"} == {"init", "snapshot", "rewrite", "rotate"}
    assert {bool(stubs_of(entry)) for entry in log if "rewrite" in entry} == {False, True}
    assert {record["kind"] for record in records} >= {None, "erasure", "annotation", "production_run", "gap"}


@pytest.mark.parametrize("frozen", [RETENTION], indirect=True)
def test_that_reader_finds_its_holds_and_tells_expiry_from_erasure(frozen, tmp_path):
    log, records = read_archive(frozen / "archive", frozen / "allowed_signers", tmp_path)
    assert log[-1]["features"] == ["expiry", "holds", "member_erasure"]
    assert holds_in_force(records) == {"By id"}
    assert [entry["rewrite"]["expired"] for entry in log if "expired" in entry.get("rewrite", {})] == [7]


def test_that_reader_also_reads_what_this_release_writes(project, seeded, tmp_path):
    project.snapshot()
    _, records = read_archive(project.archive, project.signers, tmp_path)
    assert [record["hash"].hex() for record in records] == project.column("SELECT record_hash FROM records")


def test_a_feature_that_this_release_would_ignore_is_refused_by_name(corrected):
    sign_again(corrected, entries.entry_path(3), entries.NAMESPACE, lambda entry: entry.update(features=["seals"]))
    for command in (["snapshot"], ["erase", "--call", "x", "--reason", "y", "--yes"], ["rebuild"], ["sql", "SELECT 1"]):
        assert "uses seals" in corrected.run(*command, code=1).stderr
