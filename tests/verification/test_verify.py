"""Every kind of tampering is caught and named."""

import shutil
from random import Random

import duckdb
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from archiver.store import entries, files, records
from archiver.store.entries import entry_path
from archiver.store.log import Log
from archiver.store.signers import read_signers
from archiver.store.signing import SigningKey
from archiver.tables import database, manifest
from archiver.verification.verify import verify_archive
from tests.project import Project, run_cli
from tests.store.reference_reader import ssh_keygen_accepts


def faults(project, *args):
    report = project.json("verify", *args, code=5)
    return {name: " ".join(verdict["faults"]) for name, verdict in report["verdicts"].items() if verdict["faults"]}


def quick_check(project):
    return verify_archive(project.archive, read_signers(project.signers), corrections_only=True)


def key_of(project):
    return SigningKey.load(project.directory / "keys/signing_key")


def sign_again(project, name, namespace, change):
    """What someone who holds the key could do."""
    path = project.archive / name
    statement = msgspec.json.decode(path.read_bytes().partition(b"\n")[0])
    change(statement)
    path.write_bytes(key_of(project).sign_document(msgspec.json.encode(statement), namespace))


def drop_caches(project):
    for name in ("tables", "archive.duckdb", "cache"):
        files.remove(project.archive / name)


def test_an_untouched_archive_passes_and_says_what_was_not_checked(corrected):
    verdicts = corrected.json("verify")["verdicts"]
    assert {name: verdict["result"] for name, verdict in verdicts.items()} == {
        "chain": "passed",
        "tables": "passed",
        "signer": "passed",
        "checkpoint": "not checked",
        "timestamps": "not checked",
        "coverage": "reported",
    }
    elsewhere = run_cli("--archive", corrected.archive, "verify", code=3).stdout
    assert "no key to check against" in elsewhere and "dropped newest snapshots" in elsewhere


@pytest.mark.parametrize(
    "pattern",
    [
        "log/*/*0.entry",
        "log/*/*2.entry",
        "log/*/*3.entry",
        "records/*",
        "tables/test_rows/*",
        "tables/manifest",
        "*.duckdb",
    ],
)
def test_one_changed_byte_is_caught_in_each_kind_of_file(corrected, pattern, soak):
    path = min(corrected.archive.glob(pattern))
    path.chmod(0o600)
    original, random = path.read_bytes(), Random(pattern)
    for at in [0, len(original) - 1, *random.sample(range(len(original)), 150 if soak else 3)]:
        path.write_bytes(original[:at] + bytes([original[at] ^ 1 << random.randrange(8)]) + original[at + 1 :])
        assert path.name in "".join(faults(corrected).values()), at


@pytest.mark.parametrize("pattern", [*map(entry_path, (0, 2)), "records/000000002-*"])
def test_a_deleted_file_is_named(corrected, pattern):
    [path] = corrected.archive.glob(pattern)
    path.unlink()
    assert f"{path.relative_to(corrected.archive)} is missing" in faults(corrected)["chain"]


def test_a_deleted_newest_entry_is_given_away_by_the_tables_and_its_records_are_left_alone(corrected):
    (corrected.archive / entry_path(3)).unlink()
    assert "entry 3, which is now missing" in faults(corrected)["chain"]
    shutil.rmtree(corrected.archive / "cache")  # With it goes the entry's spare copy.
    assert "repair --from" in corrected.run("snapshot", code=5).stderr
    assert len(list(corrected.archive.glob("records/000000003-*"))) == 1


@pytest.mark.parametrize("pattern", ["log/*/*[12].entry", "records/*[23]-*"])
def test_swapped_files_are_named(corrected, pattern):
    one, other = corrected.archive.glob(pattern)
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    one.write_bytes(contents[1])
    found = faults(corrected)["chain"]
    assert one.name in found and other.name in found


@pytest.mark.parametrize(
    "name", ["records/extra.parquet", "records/000000002-7.parquet", "log/000000/x.entry", "log/x"]
)
def test_an_unlisted_file_is_named_and_survives_a_snapshot(corrected, name):
    (corrected.archive / name).write_bytes(b"x")
    corrected.snapshot()
    assert name in faults(corrected)["chain"]


@pytest.mark.parametrize("holds_key", [False, True])
def test_valid_parquet_with_a_changed_explanation_is_caught_even_under_a_fresh_signature(corrected, holds_key):
    path = max(corrected.archive.glob("tables/annotation_revisions/*"))
    rows, honest = pq.read_table(path), files.sha256(path)
    at = rows.schema.get_field_index("explanation")
    pq.write_table(rows.set_column(at, "explanation", pa.array(["forged"] * len(rows))), path, store_schema=False)
    if holds_key:

        def relist(statement):
            file = statement["parts"][-1]["files"]["annotation_revisions"]
            assert file["sha256"] == honest
            file["sha256"] = files.sha256(path)

        sign_again(corrected, manifest.PATH, manifest.NAMESPACE, relist)
    else:
        exported = corrected.run("export", "csv", "-o", "-")
        assert path.name in exported.stderr and "forged" not in exported.stdout
    assert "forged" in corrected.column("SELECT explanation FROM audit_trail")
    assert list(found := faults(corrected)) == ["tables"] and path.name in found["tables"]
    assert quick_check(corrected).verdicts["tables"].faults == [found["tables"]]
    corrected.run("rebuild")
    corrected.run("verify")
    assert "forged" not in corrected.column("SELECT explanation FROM audit_trail")


@pytest.mark.parametrize("cover", ["none", "sign again", "delete the manifest"])
def test_a_redefined_view_in_archive_duckdb_is_caught(corrected, cover):
    path = corrected.archive / database.PATH
    path.chmod(0o600)
    with duckdb.connect(path) as client:
        client.execute("CREATE OR REPLACE VIEW overturns AS SELECT 1")
    if cover == "sign again":
        sign_again(corrected, manifest.PATH, manifest.NAMESPACE, lambda m: m.update(database_sha256=files.sha256(path)))
    if cover == "delete the manifest":
        (corrected.archive / manifest.PATH).unlink()
    assert "archive.duckdb was changed" in faults(corrected)["tables"]


def test_forged_rows_are_caught_though_another_part_of_the_tables_is_gone(corrected):
    listed = manifest.parse(manifest.read_document(corrected.archive))
    table_files = listed.parts[-1].files
    rows = pq.read_table(corrected.archive / table_files["annotation_revisions"].path)
    path = f"tables/annotation_revisions/{listed.entry:09}-{'0' * 16}.parquet"
    pq.write_table(rows.slice(1), corrected.archive / path, store_schema=False)
    table_files["annotation_revisions"] = manifest.TableFile(path, files.sha256(corrected.archive / path), 1)
    (corrected.archive / manifest.PATH).write_bytes(msgspec.json.encode(msgspec.structs.replace(listed, key=None)))
    (corrected.archive / listed.parts[0].files["calls"].path).unlink()
    assert corrected.column("SELECT count(*) FROM audit_trail") == [3]
    assert f"{path} does not say what the records say" in faults(corrected)["tables"]


def test_forged_tables_that_only_archive_duckdb_lists_are_caught(corrected):
    listed = manifest.parse(manifest.read_document(corrected.archive))
    rows = pq.read_table(corrected.archive / listed.parts[-1].files["annotation_revisions"].path)
    forged = corrected.directory / "forged"
    pq.write_table(rows.slice(0, len(rows) - 1), forged, store_schema=False)
    digest = files.sha256(forged)
    path = f"tables/annotation_revisions/{listed.entry:09}-{digest[:16]}.parquet"
    forged.rename(corrected.archive / path)
    listed.parts[-1].files["annotation_revisions"] = manifest.TableFile(path, digest, 1)
    origin = database.Origin.of(msgspec.structs.replace(listed, key=None), corrected.archive, [])
    sources = origin.sources(Log(corrected.archive).record_files(), [])
    for name in (manifest.PATH, database.PATH):
        (corrected.archive / name).unlink()
    database.write_database(corrected.archive / database.PATH, sources, msgspec.json.encode(origin) + b"\n")
    assert f"{path} does not say what the records say" in faults(corrected)["tables"]


@pytest.mark.parametrize("trick", ["edit", "edit and hash", "blank"])
def test_an_erasure_cannot_hide_a_change_to_another_record(corrected, seeded, trick):
    corrected.run("erase", "--call", seeded.calls[0], "--reason", "request", "--yes")
    file = Log(corrected.archive).record_files()[0]
    held = records.from_arrow(pq.read_table(corrected.archive / file.path))
    victim = next(record for record in held if record.subject == seeded.calls[1])
    victim.body = b"{}"
    if trick == "edit and hash":
        victim.hash = victim.compute_hash()
    for name in set(victim.__struct_fields__) - set(records.STUB_COLUMNS) if trick == "blank" else ():
        setattr(victim, name, None)
    pq.write_table(records.to_arrow(held), corrected.archive / file.path)

    def relist(entry):
        [listed] = [listed for listed in entry["files"] if listed["path"] == file.path]
        listed["sha256"] = files.sha256(corrected.archive / file.path)

    sign_again(corrected, entry_path(4), entries.NAMESPACE, relist)
    drop_caches(corrected)
    assert file.path in faults(corrected)["chain"]
    assert quick_check(corrected).outcome == ("passed" if trick == "edit" else "failed")  # It opens no call's record.


def test_finding_no_archive_is_a_failure(tmp_path):
    assert "no archive" in run_cli("--archive", tmp_path, "verify", code=5).stdout


def test_a_history_made_afresh_fails_the_signer_and_the_checkpoint(corrected, tmp_path, org, api):
    (tmp_path / "checkpoint").write_text(corrected.run("checkpoint").stdout)
    forger = Project(tmp_path / "forger", org, api)
    forger.snapshot()
    shutil.rmtree(corrected.archive)
    shutil.copytree(forger.archive, corrected.archive)
    found = faults(corrected, "--against", tmp_path / "checkpoint")
    assert "not a trusted signer" in found["signer"] and "different archive" in found["checkpoint"]
    corrected.run("verify", "--signers", forger.signers)
    assert "configured key" in corrected.run("snapshot", code=2).stderr


def test_a_checkpoint_catches_dropped_snapshots_and_a_rewrite_with_the_key(corrected, tmp_path):
    earlier = shutil.copytree(corrected.archive, tmp_path / "earlier")
    corrected.snapshot()
    checkpoint, text = tmp_path / "checkpoint", corrected.run("checkpoint").stdout
    line, signature = text.encode().split(b"\n", 1)
    assert ssh_keygen_accepts(line + b"\n", signature, "archiver-checkpoint", corrected.signers, tmp_path)
    checkpoint.write_bytes(b"\xef\xbb\xbfHere it is:\r\n\r\n  " + text.encode().replace(b"\n", b"\r\n  "))
    corrected.snapshot()
    assert corrected.json("verify", "--against", checkpoint)["verdicts"]["checkpoint"]["result"] == "passed"
    shutil.rmtree(corrected.archive)
    earlier.rename(corrected.archive)
    corrected.run("verify")
    assert "were dropped" in faults(corrected, "--against", checkpoint)["checkpoint"]
    corrected.snapshot()
    assert "rewritten" in faults(corrected, "--against", checkpoint)["checkpoint"]
    checkpoint.write_text(text.replace('"snapshot":4', '"snapshot":3'))
    assert "signature does not hold" in faults(corrected, "--against", checkpoint)["checkpoint"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ('namespaces="git,archiver-*"', 0),
        ('valid-after="20000101",valid-before="29990101Z"', 0),
        ('namespaces="git"', 5),
        ('namespaces="*,!archiver-log"', 5),
        ('valid-before="20010101"', 5),
        ("cert-authority", 2),
    ],
)
def test_options_in_the_signers_file_are_obeyed(corrected, tmp_path, options, code):
    (tmp_path / "signers").write_text(
        f"# ours\nops@example.com,archiver {options} {key_of(corrected).public_key} a comment\n"
    )
    corrected.run("verify", "--signers", tmp_path / "signers", code=code)


def test_after_a_rotation_old_entries_verify_and_the_old_key_cannot_go_on(corrected, tmp_path):
    old, old_signers = key_of(corrected), shutil.copy(corrected.signers, tmp_path / "old")
    corrected.run("rotate-key")
    assert corrected.snapshot()["snapshot"] == 4
    assert len(corrected.json("verify")["verdicts"]["signer"]["facts"]["keys"]) == 2
    assert list(faults(corrected, "--signers", old_signers)) == ["signer"]
    (corrected.directory / "keys/signing_key").write_bytes(old.private_text())
    corrected.run("snapshot", code=2)
    sign_again(corrected, entry_path(5), entries.NAMESPACE, lambda entry: entry.update(key=old.public_key))
    assert "not the archive's key" in faults(corrected)["chain"]


def test_a_lost_key_can_be_replaced_on_the_record(corrected):
    corrected.run("rotate-key", "--lost", code=2)
    (corrected.directory / "keys/signing_key").unlink()
    assert "rotate-key --lost" in corrected.run("snapshot", code=2).stderr
    corrected.run("rotate-key", "--lost")
    corrected.snapshot()
    assert "as lost" in corrected.run("verify").stdout


def test_outages_and_gaps_are_reported_and_fail_nothing(project, org, seeded):
    org.restricted_key = True
    for minutes in (0, 5, 5, 600, 5):
        project.snapshot_after(minutes=minutes)
    assert "no complete snapshot for 10h" in project.run("verify").stdout
    assert project.json("verify")["verdicts"]["coverage"]["facts"]["open_gaps"] == {"not_permitted": 2}


def test_the_quick_check_passes_after_replacements_and_an_erasure_and_says_what_it_left_out(corrected, org, seeded):
    org.advance_backfill(org.start_backfill(seeded.disposition, None, None))
    org.correct(*seeded.cell)
    corrected.snapshot("--full")
    assert corrected.column("SELECT count(*) FROM production_runs_history WHERE valid_to IS NOT NULL") == [20]
    corrected.run("erase", "--call", seeded.calls[1], "--reason", "request", "--yes")
    report = quick_check(corrected)
    assert report.ok and report.verdicts["tables"].result == "passed"
    assert "except those of calls and production runs" in report.verdicts["chain"].summary
    assert "were not compared" in report.verdicts["tables"].summary
