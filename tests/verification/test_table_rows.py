"""Deriving on several threads, and comparing what comes out with the table files."""

from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from archiver.store.log import Log
from archiver.store.record_files import read_batches
from archiver.tables import derive
from archiver.tables.manifest import TableFile
from archiver.tables.writing import DerivedFiles
from archiver.verification.table_rows import RowComparison


def test_the_rows_do_not_depend_on_the_batches_or_the_number_of_workers(corrected, tmp_path, monkeypatch):
    stored = Log(corrected.archive).record_files()
    records = pa.concat_tables(batch.rows() for file in stored for batch in read_batches(corrected.archive, file))

    def derived(name, cuts):
        files = DerivedFiles(lambda table: tmp_path / f"{name}-{table}")
        for start, end in zip([0, *cuts], [*cuts, len(records)], strict=True):
            files.add(records[start:end])
        return {table: pq.read_table(path) for table, path in files.finish_files().items()}

    at_once = derived("at-once", [])
    assert {"production_results", "produced_shapes", "replaced", "defined_values"} <= at_once.keys()
    monkeypatch.setattr(derive, "_TASK_BYTES", 3000)
    monkeypatch.setattr("os.process_cpu_count", lambda: 8)
    assert derived("in-pieces", sorted(Random(1).sample(range(1, len(records)), 15))) == at_once


ROWS = pa.table({"number": [1, 2, 3, 4], "ratio": [0.5, float("nan"), None, 1.0]})


@pytest.mark.parametrize(
    ("listed", "is_same"),
    [
        ([ROWS], True),
        ([ROWS[:1], ROWS[:0], ROWS[1:]], True),
        ([ROWS[:3]], False),
        ([ROWS, ROWS[:1]], False),
        ([ROWS.take([0, 1, 3, 2])], False),
        ([ROWS.set_column(1, "ratio", [[0.5, None, None, 1.0]])], False),
        ([ROWS.cast(pa.schema({"number": pa.int32(), "ratio": pa.float64()}))], False),
        ([ROWS, ROWS[:0].drop_columns("ratio")], False),
    ],
)
def test_files_pass_only_with_the_same_columns_and_the_same_rows_in_order(tmp_path, listed, is_same):
    for number, rows in enumerate(listed):
        pq.write_table(rows, tmp_path / str(number), row_group_size=3, store_schema=False)
    files = [TableFile(str(number), "", 0) for number in range(len(listed))]
    comparison = RowComparison(tmp_path, "calls", files, ROWS.schema)
    comparison.expect(ROWS[:2])
    comparison.expect(ROWS[2:])
    assert (comparison.fault() is None) == is_same


def test_a_changed_byte_anywhere_is_a_fault_or_changes_no_row_and_is_never_an_error(tmp_path):
    pq.write_table(ROWS, tmp_path / "whole", store_schema=False)
    whole, faults = (tmp_path / "whole").read_bytes(), set()
    for at in range(len(whole)):
        (tmp_path / "changed").write_bytes(whole[:at] + bytes([whole[at] ^ 0x80]) + whole[at + 1 :])
        comparison = RowComparison(tmp_path, "calls", [TableFile("changed", "", 0)], ROWS.schema)
        comparison.expect(ROWS)
        faults.add(comparison.fault())
    assert faults == {None, "changed is not readable Parquet.", "changed does not say what the records say."}
