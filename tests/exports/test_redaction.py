from hashlib import sha256

import pyarrow.parquet as pq
import pytest

import archiver
from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.export import redaction
from archiver.export.run import run_export
from tests import clock
from tests.exports.conftest import exported
from tests.exports.test_datasets import read_duckdb, read_parquet
from tests.project import Project, seed_organization

BOTH = ("--redact", "text", "--redact", "reviewers")
# What the simulator's free text starts with, and what these tests plant.
TEXT = ("The caller", "seconds the agent", "Wednesday", "warranty", "SECRET")
NAMES = ("Quillfeather", "Zebedee", "@example")


@pytest.fixture(scope="module")
def sensitive(tmp_path_factory):
    org = Organization(seed=3, now=clock.START)
    seeded = seed_organization(org)
    reviewers = [org.add_member("Zebedee", f"Quillfeather{number}") for number in range(2)]
    for number, value in enumerate(seeded.values * 2):
        org.correct(seeded.run, seeded.calls[0], value, explanation="SECRET", by=reviewers[number // 6])
    # A sentence in answer to a yes-or-no question and to an enum, and an enum's option in answer to an open one.
    for position, answer in ((0, "SECRET"), (1, "SECRET"), (3, "resolved")):
        org.correct(seeded.run, seeded.calls[1], seeded.values[position], value=answer)
    with Simulator(org) as api:
        project = Project(tmp_path_factory.mktemp("sensitive"), org, api)
        project.snapshot()
        org.run_call(seeded.calls[2])
        project.snapshot("--full")
    project.run("erase", "--call", seeded.calls[5], "--reason", "SECRET", "--by", "Zebedee", "--yes")
    project.seeded = seeded
    return project


@pytest.mark.parametrize(
    ("command", "read", "kind", "gone", "kept"),
    [(["duckdb"], read_duckdb, "text", TEXT, NAMES), (["parquet", "--all"], read_parquet, "reviewers", NAMES, TEXT)],
    ids=["text", "reviewers"],
)
def test_no_table_holds_what_is_left_out_and_only_records_cannot_be_made_safe(
    sensitive, tmp_path, command, read, kind, gone, kept
):
    said = sensitive.run("export", *command, "--redact", kind, "-o", tmp_path / "out").stderr
    assert said.endswith("cannot apply to them: records.\n"), "Classify new columns in redaction.toml"
    written = read(tmp_path / "out")
    assert [(name, word) for name, rows in written.items() for word in gone if word in str(rows)] == []
    assert all(word in str(written) for word in kept)


def test_booleans_numbers_and_an_enums_own_options_stay(sensitive):
    for before, after in zip(exported(sensitive), exported(sensitive, "--redact", "text"), strict=True):
        is_closed = before["value_key"] in ("booked", "outcome", "quoted_price") and before["new_value"] != "SECRET"
        assert after["new_value"] == (before["new_value"] if is_closed else "[redacted]")
        assert (after["explanation"], after["record_hash"]) == ("[redacted]", before["record_hash"])
    wide = ("--table", "wide_call_review")
    for before, after in zip(exported(sensitive, *wide), exported(sensitive, *wide, "--redact", "text"), strict=True):
        assert after == before | {k: "[redacted]" for k in ("summary", "topics", "callback") if before[k] is not None}


def test_an_option_may_be_a_key_with_a_label_as_bland_documents_it(project, org, seeded):
    schema = org.versions[seeded.disposition][-1]["definition"]["values"][1]["schema"]
    schema["options"] = [{"key": "only_here", "label": "Only here"}]
    org.correct(seeded.run, seeded.calls[0], seeded.values[1], value="only_here")
    project.snapshot()
    assert [row["new_value"] for row in exported(project, "--redact", "text")] == ["only_here"]


def test_a_reviewer_has_one_pseudonym_everywhere(sensitive):
    with archiver.open_archive(sensitive.archive) as archive:
        archive_id = archive.id

    def pseudonym(user):
        return user and "reviewer-" + sha256(f"{archive_id}/{user}".encode()).hexdigest()[:12]

    for table, pairs in {
        "audit_trail": {"created_by_name": "created_by", "created_by_email": "created_by"},
        "overturns": {"previous_by_email": "previous_by"},
        "members": {"member_email": "user_id"},
    }.items():
        rows = exported(sensitive, "--table", table, "--redact", "Reviewers")
        assert rows
        assert all(row[name] == pseudonym(row[user]) for row in rows for name, user in pairs.items())


def test_redaction_changes_neither_the_draw_nor_the_types(sensitive, tmp_path):
    tables = []
    for options in ((), BOTH):
        sensitive.run("export", "parquet", "--sample", 4, "--seed", "x", *options, "-o", tmp_path / "out.parquet")
        tables.append(pq.read_table(tmp_path / "out.parquet"))
    assert tables[0]["record_hash"] == tables[1]["record_hash"]
    assert tables[0].schema.types == tables[1].schema.types


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["csv", "--query", "SELECT explanation AS call_id FROM audit_trail", *BOTH], "a query's columns"),
        (["csv", "--table", "records", "--redact", "reviewers"], "cannot make records safe"),
        (["csv", "--redact", "names"], "Give text, reviewers or both"),
        (["mirror", *BOTH], "whole archive"),
    ],
)
def test_what_cannot_be_made_safe_is_refused(sensitive, tmp_path, options, said):
    assert said in sensitive.run("export", *options, "-o", tmp_path / "out", code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_column_that_nobody_has_classified_fails_closed(sensitive, monkeypatch):
    monkeypatch.setattr(redaction._sections()["test_results"], "text", ["evidence"])
    refused = sensitive.run("export", "csv", "--table", "test_results", *BOTH, "-o", "-", code=2)
    assert "its column rationale" in refused.stderr
    assert refused.stdout == ""


def test_a_third_party_exporter_gets_redacted_rows_and_cannot_go_round_them(sensitive):
    def export_with(run):
        selection = archiver.Selection(redact=("text",))
        return run_export(archiver.Exporter("theirs", "", run), sensitive.archive, None, "-", selection, {})

    said = export_with(lambda export: f"{export.archive.snapshot} {export.rows().fetchall()}")
    assert "[redacted]" in said and "SECRET" not in said
    for read in (lambda a: a.sql("FROM audit_trail"), lambda a: a.table("audit_trail"), lambda a: a.connect()):
        with pytest.raises(archiver.UsageError, match="reads the archive by itself"):
            export_with(lambda export, read=read: read(export.archive))
