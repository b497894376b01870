"""Rows that are too large for one query are exported in pieces, which changes nothing in what is exported."""

import logging
import shutil
from random import Random

import pyarrow as pa
import pytest

from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.export import run
from archiver.export.selection import Selection, select
from archiver.queries.archive import Archive
from archiver.tables.large_rows import merge_sort, pieces
from tests import clock
from tests.exports.conftest import contents, exported
from tests.exports.test_datasets import read_duckdb
from tests.project import Project
from tests.queries.story import Story


@pytest.mark.parametrize("count", [0, 1, 700])
def test_the_sort_keeps_every_row_through_several_rounds_of_merging(tmp_path, monkeypatch, count):
    monkeypatch.setattr(merge_sort, "_RUN_BYTES", 2000)
    monkeypatch.setattr(merge_sort, "_CHUNK_BYTES", 300)
    monkeypatch.setattr(merge_sort, "_RUNS_AT_ONCE", 3)
    random = Random(1)
    rows = [{"key": random.randbytes(1), "text": f"{n:0{random.choice([1, 1, 1, 500])}}"} for n in range(count)]
    batches = pa.Table.from_pylist(rows).to_batches(90)
    found = [row for batch in merge_sort.merge_sort(batches, "key", tmp_path) for row in batch.to_pylist()]
    assert [row["key"] for row in found] == sorted(row["key"] for row in rows)
    assert sorted(found, key=lambda row: int(row["text"])) == rows
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """Backfills, deletions, missed revisions and an erasure."""
    org = Organization(seed=3, now=clock.START)
    with Simulator(org) as api:
        project = Project(tmp_path_factory.mktemp("eventful") / "it's [here]", org, api)
        Story(project)
        [call] = project.column("SELECT max(call_id) FROM audit_trail")
        project.run("erase", "--call", call, "--reason", "Asked", "--yes")
    return project


def test_every_table_has_the_same_rows_in_pieces(eventful, monkeypatch):
    with Archive(eventful.archive, repeatable=True) as whole, Archive(eventful.archive, repeatable=True) as cut:
        cut.start_afresh(None, in_pieces=True)
        # Three corrected calls count as large, and two of them fill a piece.
        calls = eventful.column("SELECT DISTINCT call_id FROM audit_trail WHERE call_id IS NOT NULL ORDER BY 1")
        assert len(calls) >= 3
        monkeypatch.setattr(pieces.Pieces, "_large_calls_in", lambda self, table: [(call, 1) for call in calls[1:4]])
        monkeypatch.setattr(pieces, "_PIECE_BYTES", 2)
        selections = [Selection(table) for table in whole.tables()] + [
            Selection(after_snapshot=1),
            Selection(sample=5, seed="a", redact=("text", "reviewers")),
            Selection("production_results_history", after_snapshot=1),
            Selection("records", calls=(calls[1],)),
        ]
        for selection in selections:
            expected, found = select(whole, selection), select(cut, selection)
            assert (found.columns, found.types) == (expected.columns, expected.types), selection
            assert found.to_arrow_table().to_pylist() == expected.to_arrow_table().to_pylist(), selection


def test_large_rows_are_noticed_and_no_piece_has_more_than_its_share(wordy, shared, monkeypatch):
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 1_300_000)
    with Archive(wordy.archive) as archive, Archive(shared.archive) as plain:
        assert pieces.has_large_rows(archive.sources)
        assert not pieces.has_large_rows(plain.sources)
        archive.start_afresh(None, in_pieces=True)
        assert [len(piece) for piece in archive._pieces._pieces({"annotation_revisions"})] == [2] * 5


def test_an_exporter_that_reads_no_rows_opens_no_table(wordy, tmp_path, monkeypatch):
    monkeypatch.setattr(Archive, "sources", None)
    wordy.run("export", "mirror", "-o", tmp_path / "mirror")


def test_large_records_stay_in_order_among_small_ones(wordy):
    numbers = [row["record_seq"] for row in exported(wordy, "--table", "records")]
    assert numbers == sorted(wordy.column("SELECT record_seq FROM records"))


@pytest.mark.parametrize(
    "command",
    [
        ("csv",),
        ("html",),
        ("bundle",),
        ("duckdb", "--table", "audit_trail"),
        ("parquet", "--table", "production_results"),
    ],
    ids=" ".join,
)
def test_an_export_in_pieces_is_the_same_as_one_made_whole(wordy, tmp_path, monkeypatch, caplog, command):
    caplog.set_level(logging.INFO, run.__name__)
    monkeypatch.setattr("archiver.utc_now", lambda: clock.START)
    output, read = tmp_path / "out", read_duckdb if "duckdb" in command else contents
    wordy.run("export", *command, "-o", output)
    assert "starts again" not in caplog.text
    if "bundle" in command:
        wordy.run("verify", output, "--signers", wordy.signers)
    in_pieces = read(output)
    shutil.move(output, tmp_path / "in pieces")
    monkeypatch.setattr(Archive, "expects_large_rows", False)
    wordy.run("export", *command, "-o", output)
    assert read(output) == in_pieces
