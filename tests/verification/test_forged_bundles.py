"""Whoever holds the signing key can sign any bundle, and still cannot make it say what the records do not."""

import csv
import gzip
import json
import re
import shutil

import pytest

from archiver.store.entries import NAMESPACE
from archiver.store.signers import read_signers
from archiver.verification.bundle import layout
from archiver.verification.bundle.checking import verify_bundle
from tests.verification.test_bundle import PRODUCTION, TRAIL, contents, make_bundle, rows_of, seal_again, verify
from tests.verification.test_verify import key_of


def faults_after(project, bag, changed):
    """What `verify` finds once these files are replaced and the bundle is signed again. It is then put back."""
    honest = contents(bag)
    for name, content in changed.items():
        (bag / name).write_bytes(content)
    seal_again(bag, key_of(project))
    report = verify_bundle(bag, read_signers(project.signers))
    for name in changed:
        (bag / name).unlink()
    for name, content in honest.items():
        (bag / name).write_bytes(content)
    return " ".join(fault for verdict in report.verdicts.values() for fault in verdict.faults)


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def another(value):
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int | float) else "forged"


@pytest.mark.parametrize("table", ["audit_trail", "production_results"])
def test_no_column_can_be_changed_in_either_file(corrected, seeded, table):
    calls = [word for call in seeded.calls[:10] for word in ("--call", call)]
    bag = make_bundle(corrected, "--table", table, *calls)
    jsonl, copy = layout.rows_file(table, "jsonl"), layout.rows_file(table, "csv")
    rows = rows_of(bag, jsonl)
    with (bag / copy).open(encoding="utf-8-sig", newline="") as stream:
        header = next(csv.reader(stream))
    # Each row has another column changed, so that few runs try them all.
    for start in range(0, len(header), len(rows)):
        columns = dict(enumerate(header[start : start + len(rows)]))
        forged = [dict(row) for row in rows]
        for at, column in columns.items():
            forged[at][column] = another(rows[at][column])
        found = faults_after(corrected, bag, {jsonl: as_lines(forged)})
        for at, column in columns.items():
            assert re.search(rf"{jsonl}, line {at + 1}\b", found), column
            assert f"{copy}, row {at + 1}: {column} is not" in found


def test_names_that_are_changed_in_both_files_are_caught(corrected):
    bag = make_bundle(corrected)
    names = [TRAIL, layout.rows_file("audit_trail", "csv")]
    changed = {name: (bag / name).read_bytes().replace(b"Reviewer A", b"Reviewer B") for name in names}
    assert "created_by_name is not what the signed record says" in faults_after(corrected, bag, changed)
    changed[layout.PROOFS] = as_lines(proof for proof in rows_of(bag, layout.PROOFS) if proof["kind"] != "member")
    assert "created_by_name is not what the signed record says" in faults_after(corrected, bag, changed)
    info = (bag / layout.INFO).read_bytes()
    older = changed | {layout.INFO: info.replace(b"Layout: 2", b"Layout: 1")}
    assert faults_after(corrected, bag, older)
    redacted = changed | {layout.INFO: info + b"Bundle-Redacted: reviewers\n"}
    assert "created_by_name is not" in faults_after(corrected, bag, redacted)


def test_no_row_record_or_file_can_be_added_or_reworded(corrected):
    bag = make_bundle(corrected)
    trail, proofs, definitions = ((bag / name).read_bytes() for name in (TRAIL, layout.PROOFS, layout.DEFINITIONS))
    for name, content, fault in [
        (TRAIL, trail + trail.splitlines(keepends=True)[0], "repeats another row"),
        (TRAIL, trail.replace(b'{"created_at"', b'{"explanation":"forged","created_at"'), "a column twice"),
        (layout.PROOFS, proofs.replace(b"why 1", b"why 9"), "is not in log entry"),
        (layout.DEFINITIONS, definitions.replace(b"Simulated", b"Forged"), "is not what the signed records say"),
        ("data/production_results.csv", b"forged", "does not belong"),
    ]:
        assert fault in faults_after(corrected, bag, {name: content})


def test_a_sample_cannot_be_passed_off_as_another_seeds(corrected):
    bag = make_bundle(corrected, *PRODUCTION, "--sample", "5", "--seed", "mine", "--redact", "text")
    info = (bag / layout.INFO).read_bytes().replace(b"mine", b"yours")
    assert "not those that the seed draws" in faults_after(corrected, bag, {layout.INFO: info})
    withheld = as_lines(rows_of(bag, layout.WITHHELD)[1:])
    assert "has no proof" in faults_after(corrected, bag, {layout.WITHHELD: withheld})


def test_a_checkpoint_catches_a_bundle_of_a_rewritten_history(corrected, org, seeded, tmp_path):
    earlier = shutil.copytree(corrected.archive, tmp_path / "earlier")
    corrected.snapshot()
    (checkpoint := tmp_path / "checkpoint").write_text(corrected.run("checkpoint").stdout)
    honest = make_bundle(corrected, name="honest")
    shutil.rmtree(corrected.archive)
    earlier.rename(corrected.archive)
    org.correct(*seeded.cell)
    corrected.snapshot()
    corrected.run("export", "bundle", "-o", tmp_path / "refused", "--checkpoint", checkpoint, code=5)
    assert "History was rewritten" in verify(make_bundle(corrected), "--against", checkpoint, code=5)

    # An old entry that is made up and signed does not lead to the true newest one.
    true = (honest / layout.entry_file(2)).read_bytes()
    made_up = key_of(corrected).sign_document(true.partition(b"\n")[0].replace(b"archiver 0", b"archiver 9"), NAMESPACE)
    changed = {layout.entry_file(2): made_up}
    assert "is not the entry that" in faults_after(corrected, honest, changed)
    changed[layout.LINKS] = gzip.compress(gzip.decompress((honest / layout.LINKS).read_bytes()).replace(true, made_up))
    assert "does not follow" in faults_after(corrected, honest, changed)
