"""All that release 0.1.0 wrote, caches included, under this release. Its key was not kept."""

import shutil

import pytest

from archiver.store.log import Log
from tests.project import ROOT, run_cli
from tests.retention.test_erase import files_holding
from tests.s3.store import live_files, mirror, permanent_files, restore

FROZEN = ROOT / "tests/formats/release-0.1.0"
TRUST = ("--signers", FROZEN / "allowed_signers", "--against", FROZEN / "checkpoint")


@pytest.fixture
def old_mirror(store):
    for path in filter(lambda path: path.is_file(), (FROZEN / "mirror").rglob("*")):
        store.write(str(path.relative_to(FROZEN / "mirror")), path.read_bytes())
    return store


def test_its_archive_checkpoint_bundle_and_mirror_verify(old_mirror, tmp_path):
    run_cli("verify", FROZEN / "archive", *TRUST)
    run_cli("verify", FROZEN / "bundle", "--signers", FROZEN / "allowed_signers")
    run_cli("restore", old_mirror.url, tmp_path / "restored", *TRUST)


def test_its_archive_goes_on_capturing_mirroring_and_erasing_with_nothing_rewritten(
    project, org, seeded, old_mirror, tmp_path
):
    shutil.rmtree(project.archive)
    shutil.copytree(FROZEN / "archive", project.archive)
    shutil.copy(FROZEN / "allowed_signers", project.signers)
    (project.directory / "keys/signing_key").unlink()
    before = permanent_files(project.archive)
    project.run("rotate-key", "--lost")
    project.snapshot("--full")
    assert before.items() <= permanent_files(project.archive).items()
    assert [entry.format for entry in Log(project.archive).entries(6)] == [1, 2, 2]
    assert project.column("SELECT count(*) FROM production_runs WHERE missing_since IS NULL") == [19]
    assert "2 log entries" in mirror(project, old_mirror)

    project.run("erase", "--call", seeded.calls[-1], "--reason", "Asked to", "--yes")
    assert files_holding(project.archive, seeded.calls[-1]) == []
    mirror(project, old_mirror)
    assert old_mirror.names("records/") == live_files(project)
    assert project.json("verify", "--against", FROZEN / "checkpoint")["verdicts"]["tables"]["result"] == "passed"
    restore(project, old_mirror, tmp_path / "restored", "--against", FROZEN / "checkpoint")
