"""What goes to the auditor can be checked without trusting archiver, and discloses no more than it must."""

import json
import shutil
import subprocess
from datetime import timedelta

import bagit
import pytest

import archiver
from archiver.store.log import Log
from archiver.store.signing import EXPORT_NAMESPACE, SigningKey
from archiver.verification.bundle import layout
from tests.project import run_cli


def make_bundle(project, *selection, name="bundle"):
    bag = project.directory.parent / "auditor" / name
    project.run("export", "bundle", "--output", bag, *selection)
    shutil.copy(project.signers, bag.parent)
    return bag


def verify(bag, code=0):
    return run_cli("verify", bag, "--signers", bag.parent / "allowed_signers", code=code).stdout


def follow_instructions(bag):
    lines = (bag / layout.INSTRUCTIONS).read_text().splitlines()
    commands = [line for line in lines if line.startswith(("    ssh-keygen", "    sha256sum"))]
    return [subprocess.run(command, shell=True, cwd=bag, capture_output=True).returncode == 0 for command in commands]


def contents(bag):
    return {name: (bag / name).read_bytes() for name in layout.files_under(bag)}


def test_a_bundle_passes_its_own_instructions_bagit_and_verify_without_the_archive(corrected, org, seeded):
    for number in range(52):
        org.correct(seeded.run, seeded.calls[2], seeded.values[1], {"n": [number, 2**70, 0.1]}, explanation="é\0\ud83d")
    corrected.run("rotate-key")
    corrected.snapshot()
    corrected.run("erase", "--call", seeded.calls[1], "--reason", "a private reason", "--yes")
    bag = make_bundle(corrected)
    assert contents(make_bundle(corrected, name="again")) == contents(bag)
    assert (bag / layout.JSONL).read_text() == corrected.run("export", "jsonl", "-o", "-").stdout
    [snapshot_hash] = corrected.column("SELECT entry_hash FROM snapshots WHERE snapshot = 4")
    shutil.rmtree(corrected.directory)

    assert follow_instructions(bag) == [True] * 3
    bagit.Bag(str(bag)).validate()
    assert "Matched 52 revision" in verify(bag)
    cover = (bag / layout.COVER).read_text()
    for fact in (snapshot_hash, "56: 52 captured, 2 not captured, 2 erased", "truncated_history", archiver.VERSION):
        assert fact in cover
    assert f"{seeded.run} 10 9 1 56 52 2 2 56 yes" in " ".join(cover.split())
    assert "a private reason" not in cover


def test_it_discloses_only_the_selected_revisions_and_those_before_them(project, org, seeded):
    for day, text in enumerate(["SECRET-early", "named as previous", "selected", "SECRET-late"]):
        org.correct(*seeded.cell, explanation=text, at=org.now + timedelta(days=day))
    for _ in range(52):
        org.correct(seeded.run, seeded.calls[1], seeded.values[0], explanation="SECRET-other")
    project.snapshot()
    period = [(org.now + timedelta(days=day)).isoformat() for day in (1.5, 2.5)]
    bag = make_bundle(project, "--since", period[0], "--until", period[1])
    everything = b"".join(contents(bag).values()).decode()
    assert "named as previous" in everything and "selected" in everything
    assert [text for text in ["SECRET", *seeded.calls[1:]] if text in everything] == []
    assert "Matched 1 revision" in verify(bag)


def test_it_is_derived_from_the_records_not_the_tables(corrected):
    expected = contents(make_bundle(corrected))
    for path in corrected.archive.glob("tables/*/*"):
        path.write_bytes(b"ruined")
    assert contents(make_bundle(corrected, name="again")) == expected


def test_a_change_to_any_file_is_caught_both_ways(corrected):
    bag = make_bundle(corrected)
    for name, content in contents(bag).items():
        (bag / name).write_bytes(content[:90] + b"X" + content[90:])
        verify(bag, code=5)
        assert name == layout.INSTRUCTIONS or not all(follow_instructions(bag))
        (bag / name).unlink()
        verify(bag, code=5)
        (bag / name).write_bytes(content)
    (bag / "data/extra.csv").write_text("x")
    assert "data/extra.csv is not listed" in verify(bag, code=5)


def seal_again(bag, key):
    (bag / layout.MANIFEST).write_bytes(layout.manifest_of(bag, layout.files_under(bag, "data")))
    tags = layout.manifest_of(bag, [layout.DECLARATION, layout.INFO, layout.MANIFEST])
    (bag / layout.TAG_MANIFEST).write_bytes(tags)
    (bag / layout.SIGNATURE).write_bytes(key.sign(tags, EXPORT_NAMESPACE))


@pytest.mark.parametrize(
    ("name", "field", "fault"),
    [
        (layout.JSONL, "explanation", "explanation is not what the signed record says"),
        (layout.JSONL, "previous_value", "previous_value is not what the signed record says"),
        (layout.JSONL, "record_hash", "has no proof"),
        (layout.PROOFS, "body", "is not in log entry"),
    ],
)
def test_the_keys_holder_cannot_change_a_row_in_a_bundle(corrected, name, field, fault):
    bag = make_bundle(corrected)
    *lines, last = (bag / name).read_text().splitlines()
    (bag / name).write_text("\n".join([*lines, json.dumps(json.loads(last) | {field: "forged"})]))
    seal_again(bag, SigningKey.load(corrected.directory / "keys/signing_key"))
    assert follow_instructions(bag) == [True] * 3
    assert fault in verify(bag, code=5)


def test_a_bundle_sealed_by_a_stranger_is_not_trusted(corrected):
    bag, stranger = make_bundle(corrected), SigningKey.generate()
    info = (bag / layout.INFO).read_text()
    (bag / layout.INFO).write_text(info.replace(Log(corrected.archive).head.key, stranger.public_key))
    seal_again(bag, stranger)
    assert "not a trusted signer" in verify(bag, code=5)
    assert follow_instructions(bag) == [False, True, True]


def test_a_bundle_of_no_rows_is_still_a_valid_one(project):
    project.snapshot()
    assert "Matched 0 revision" in verify(make_bundle(project))
    assert "audit trail" in project.run("export", "bundle", "-o", "x", "--table", "agents", code=2).stderr
