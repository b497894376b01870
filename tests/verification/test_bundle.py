"""What goes to the auditor can be checked without trusting archiver, and discloses no more than it must."""

import gzip
import hashlib
import json
import shutil
import subprocess
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import bagit
import pytest

import archiver
from archiver.store.log import Log
from archiver.store.signing import EXPORT_NAMESPACE, SigningKey
from archiver.verification.bundle import layout
from tests.project import run_cli
from tests.verification.timestamp_authority import Authority

TRAIL, RESULTS = "data/audit_trail.jsonl", "data/production_results.jsonl"
PRODUCTION = ("--table", "production_results")


def make_bundle(project, *selection, name="bundle"):
    bag = project.directory.parent / "auditor" / name
    project.run("export", "bundle", "--output", bag, *selection)
    shutil.copy(project.signers, bag.parent)
    return bag


def verify(bag, *args, code=0):
    return run_cli("verify", bag, "--signers", bag.parent / "allowed_signers", *args, code=code).stdout


def rows_of(bag, name):
    return [json.loads(line) for line in (bag / name).read_bytes().splitlines()]


def everything_in(bag):
    return (b"".join(contents(bag).values()) + gzip.decompress((bag / layout.LINKS).read_bytes())).decode("latin-1")


def follow_instructions(bag):
    lines = (bag / layout.INSTRUCTIONS).read_text().splitlines()
    commands = [line for line in lines if line.startswith(("    ssh-keygen", "    sha256sum"))]
    return [subprocess.run(command, shell=True, cwd=bag, capture_output=True).returncode == 0 for command in commands]


def contents(bag):
    return {name: (bag / name).read_bytes() for name in layout.files_under(bag)}


def test_a_bundle_passes_its_own_instructions_bagit_and_verify_without_the_archive(corrected, org, seeded):
    for number in range(52):
        org.correct(seeded.run, seeded.calls[2], seeded.values[1], {"n": [number, 2**70, 0.1]}, explanation="é\0\ud83d")
    for value in ("=1", "true", "", "a;=b\r\n-c", ["x;+y", None], None, -1.5):
        org.correct(seeded.run, seeded.calls[3], seeded.values[2], value, explanation=f"{value};'@")
    corrected.run("rotate-key")
    corrected.snapshot()
    corrected.run("erase", "--call", seeded.calls[1], "--reason", "a private reason", "--yes")
    bag = make_bundle(corrected)
    assert contents(make_bundle(corrected, name="again")) == contents(bag)
    assert (bag / TRAIL).read_text() == corrected.run("export", "jsonl", "-o", "-").stdout
    [snapshot_hash] = corrected.column("SELECT entry_hash FROM snapshots WHERE snapshot = 4")
    shutil.rmtree(corrected.directory)

    assert follow_instructions(bag) == [True] * 3
    bagit.Bag(str(bag)).validate()
    assert "Matched 59 revision" in verify(bag)
    cover = (bag / layout.COVER).read_text()
    for fact in (snapshot_hash, "63: 59 captured, 2 not captured, 2 erased", "truncated_history", archiver.VERSION):
        assert fact in cover
    assert f"{seeded.run} 10 9 1 63 59 2 2 63 yes" in " ".join(cover.split()) and "2 have been erased and 0" in cover
    assert "a private reason" not in cover


def test_it_discloses_only_the_selected_revisions_and_those_before_them(project, org, seeded):
    for day, text in enumerate(["SECRET-early", "named as previous", "selected", "SECRET-late"]):
        org.correct(*seeded.cell, explanation=text, at=org.now + timedelta(days=day))
    for _ in range(52):
        org.correct(seeded.run, seeded.calls[1], seeded.values[0], explanation="SECRET-other")
    project.snapshot()
    period = [(org.now + timedelta(days=day)).isoformat() for day in (1.5, 2.5)]
    bag = make_bundle(project, "--since", period[0], "--until", period[1])
    everything = everything_in(bag)
    assert "named as previous" in everything and "selected" in everything
    assert [text for text in ["SECRET", *seeded.calls[1:]] if text in everything] == []
    assert "Matched 1 revision" in verify(bag)


def test_it_is_the_same_whatever_has_become_of_the_tables(corrected):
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


def test_the_cover_says_what_is_not_covered_before_anything_else(corrected, seeded):
    corrected.run("hold", "add", "Matter-7", "--reason", "a private reason", "--call", seeded.calls[0], "--yes")
    cover = (make_bundle(corrected, "--since", "2020-01-01", "--until", "2020-04-01") / layout.COVER).read_text()
    assert cover.splitlines()[2].startswith("Not covered from 2020-01-01 00:00:00Z to 2020-04-01 00:00:00Z")
    assert "recovered from Bland's histories" in " ".join(cover.split())
    assert "Matter-7" in cover and "private" not in cover and "Watched" not in cover


def test_no_bundle_is_made_of_a_damaged_archive(corrected, tmp_path):
    (corrected.archive / "log/000000/000000000.entry").unlink()
    corrected.run("export", "bundle", "-o", tmp_path / "bundle", code=5)
    assert not (tmp_path / "bundle").exists()


def test_a_test_run_that_lists_its_calls_stays_out(project, org, seeded):
    org.test_runs[seeded.run]["population"]["callIds"] = seeded.calls[:10]
    org.correct(*seeded.cell)
    project.snapshot()
    bag = make_bundle(project)
    assert seeded.calls[1] not in everything_in(bag)
    assert "signature alone:" not in verify(bag)  # The published version gives the value's key.


def test_production_results_are_proven_with_those_they_replaced_and_their_rubrics(project, org, seeded):
    project.snapshot()
    old_rubrics = set(org.judge_versions)
    org.publish(seeded.disposition, new_rubric=["booked"])
    org.advance_backfill(org.start_backfill(seeded.disposition, None, None))
    project.snapshot("--full")
    bag = make_bundle(project, *PRODUCTION, "--call", seeded.calls[0])
    rows = rows_of(bag, RESULTS)
    assert sorted((row["version_number"], row["valid_to"]) for row in rows) == [(1, 2)] * 6 + [(2, None)] * 6
    assert [call for call in seeded.calls[1:] if call in everything_in(bag)] == []
    assert "Matched 12 results" in verify(bag) and follow_instructions(bag) == [True] * 3
    assert "Matched 120 results" in verify(make_bundle(project, *PRODUCTION, "--at", "1", name="earlier"))
    defined = [(line["kind"], line["body"]["id"]) for line in rows_of(bag, layout.DEFINITIONS)]
    assert [kind for kind, _ in defined].count("disposition_version") == 2
    assert {rubric for kind, rubric in defined if kind == "judge_version"} == set(org.judge_versions) > old_rubrics


@pytest.mark.parametrize("table", ["audit_trail", "production_results"])
def test_a_sample_can_be_drawn_again_with_stock_tools(corrected, seeded, table):
    bag = make_bundle(corrected, "--table", table, "--sample", "3", "--seed", "the auditor's $eed")
    [draw] = [line for line in (bag / layout.INSTRUCTIONS).read_text().splitlines() if line.startswith("    seed=")]
    drawn = subprocess.run(draw, shell=True, cwd=bag, capture_output=True, text=True).stdout.split()
    archive_id, rows = layout.read_info(bag).archive, rows_of(bag, f"data/{table}.jsonl")
    key = archive_id + "/{record_seq}/{call_id}/{disposition_id}/{value_id}"
    identities = [row.get("record_hash") or hashlib.sha256(key.format(**row).encode()).hexdigest() for row in rows]
    assert len(drawn) == 3 and sorted(drawn) == sorted(identities)
    assert {call for call in seeded.calls if call in everything_in(bag)} == {row["call_id"] for row in rows}
    population = {"audit_trail": 4, "production_results": 120}[table]
    assert f"from the {population} listed" in verify(bag)
    assert f"{population} rows, listed" in (bag / layout.COVER).read_text()


@pytest.mark.parametrize(
    ("redact", "gone", "admission"),
    [("text", ["why 1", "rationale"], "is not proven"), ("reviewers", ["Reviewer A", "@example.com"], "pseudonym")],
)
def test_a_redacted_bundle_verifies_and_holds_nothing_of_a_withheld_record(corrected, redact, gone, admission):
    whole, bag = make_bundle(corrected, name="whole"), make_bundle(corrected, "--redact", redact)
    kind = {"text": "annotation", "reviewers": "member"}[redact]
    salts = [proof["salt"] for proof in rows_of(whole, layout.PROOFS) if proof["kind"] == kind]
    assert salts and all(secret in everything_in(whole) and secret not in everything_in(bag) for secret in gone + salts)
    assert admission in verify(bag) and "What is redacted" in (bag / layout.COVER).read_text()


def test_a_bundle_answers_to_a_checkpoint_without_the_archive(project, org, seeded, tmp_path):
    checkpoints = []
    for number in range(3):
        if number:
            org.correct(*seeded.cell)
            project.snapshot()
            project.run("rotate-key")
        checkpoints.append(tmp_path / f"checkpoint-{number}")
        checkpoints[-1].write_text(project.run("checkpoint").stdout)
    before, own, later = checkpoints
    (both := tmp_path / "both").write_text(before.read_text() + later.read_text())
    plain = make_bundle(project, "--at", "1")
    assert contents(make_bundle(project, "--at", "1", "--checkpoint", own, name="same")) == contents(plain)
    linked = make_bundle(project, "--at", "1", "--checkpoint", both, name="linked")
    shutil.rmtree(project.directory)

    assert "records lead to snapshot 1" in verify(plain, "--against", own)
    assert "made with --checkpoint" in verify(plain, "--against", later, code=3)
    assert "records lead to snapshot 2" in verify(linked, "--against", both)
    assert "after that is not covered" in verify(linked, "--against", before)


def test_a_bundle_carries_the_token_that_covers_it(corrected, tmp_path):
    with closing(Authority(tmp_path / "authority")) as authority, closing(Authority(tmp_path / "other")) as other:
        corrected.configure(authority.settings())
        corrected.run("timestamp")
    bag = make_bundle(corrected, "--at", "2")
    [line] = [line for line in (bag / layout.INSTRUCTIONS).read_text().splitlines() if "openssl ts -verify" in line]
    for root, code in ((authority.root_file, 0), (other.root_file, 5)):
        shutil.copy(root, bag.parent / "tsa-root.pem")
        assert (subprocess.run(line, shell=True, cwd=bag, capture_output=True).returncode == 0) == (code == 0)
        shown = verify(bag, "--timestamp-certificates", root, code=code)
        assert ("By 1 valid timestamp" in shown) == (code == 0)
    assert "no certificate to check 1 timestamp" in verify(bag)
    (bag / layout.TIMESTAMP).write_bytes(b"another")
    seal_again(bag, SigningKey.load(corrected.directory / "keys/signing_key"))
    assert "is not the token" in verify(bag, code=5)


@pytest.mark.parametrize("name", ["corrections", "results"])
def test_a_bundle_that_was_sent_stays_good(name):
    """They are of a simulated organization, in layout 2. Never edit them."""
    frozen = Path(__file__).with_name("bundles")
    assert "records lead to snapshot 2" in verify(frozen / name, "--against", frozen / "checkpoint")
