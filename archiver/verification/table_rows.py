"""Comparing the rows in table files with rows that are derived again, a few at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.store.parquet import is_not_parquet, row_groups
from archiver.tables.manifest import TableFile
from archiver.tables.writing import KeptRows


class RowComparison:
    """Give it every derived row of one table, in order, and then ask for the `fault`."""

    def __init__(self, root: Path, table: str, listed: Sequence[TableFile], derived: pa.Schema) -> None:
        self._kept = KeptRows(table)
        self._schema = _as_read_back(derived)
        self._fault: str | None = None
        self.path = listed[0].path
        """The file that is being compared."""
        self._groups = self._read(root, listed)
        self._uncompared = self._schema.empty_table()

    def expect(self, derived: pa.Table) -> None:
        derived = self._kept.of(derived).cast(self._schema)
        while len(derived) and not self._fault:
            count = min(len(derived), len(self._next_rows()))
            if not count or not _same(derived[:count], self._uncompared[:count]):
                self._differs()
            derived, self._uncompared = derived[count:], self._uncompared[count:]

    def fault(self) -> str | None:
        if not self._fault and len(self._next_rows()):
            self._differs()
        return self._fault

    def _next_rows(self) -> pa.Table:
        if not len(self._uncompared):
            self._uncompared = next(filter(len, self._groups), self._uncompared)
        return self._uncompared

    def _read(self, root: Path, listed: Sequence[TableFile]) -> Iterator[pa.Table]:
        try:
            for file in listed:
                self.path = file.path
                if pq.read_schema(root / file.path) != self._schema:
                    self._differs()
                    return
                yield from row_groups(root / file.path)
        except Exception as error:
            if not is_not_parquet(error):
                raise
            self._fault = f"{self.path} is not readable Parquet."

    def _differs(self) -> None:
        self._fault = self._fault or f"{self.path} does not say what the records say."


def _as_read_back(schema: pa.Schema) -> pa.Schema:
    """Parquet does not keep every detail of an Arrow type, such as the name of a time zone."""
    file = pa.BufferOutputStream()
    pq.ParquetWriter(file, schema, store_schema=False).close()
    return pq.read_schema(pa.BufferReader(file.getvalue()))


def _same(left: pa.Table, right: pa.Table) -> bool:
    return bool(left.equals(right) or _with_floats_as_text(left).equals(_with_floats_as_text(right)))


def _with_floats_as_text(rows: pa.Table) -> pa.Table:
    """As a number, NaN differs from itself."""
    as_text = [each.with_type(pa.string()) if pa.types.is_floating(each.type) else each for each in rows.schema]
    return rows.cast(pa.schema(as_text))
