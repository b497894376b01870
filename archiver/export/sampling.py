"""Samples that anyone can draw again from the seed and the list of identities. docs/exports.md gives the rule."""

from archiver.export.subqueries import columns_in, columns_of, keep, listed
from archiver.queries.archive import Archive
from archiver.tables.engine import sql_literal

_KEY_OF_A_REVISION = ["test_run_id", "call_id", "value_id", "revision"]


def population(archive: Archive, rows: str, table: str | None) -> str:
    """An `identity` for each row. Rows that are alike share a `stem`, and are told apart by counting them."""
    return f"""(
        SELECT stem, CASE WHEN nth = 1 THEN stem ELSE sha256(stem || '/' || nth) END AS identity
        FROM (
            SELECT stem, unnest(range(1, alike + 1)) AS nth
            FROM (SELECT {_stem(archive, rows, table)} AS stem, count(*) AS alike FROM {rows} GROUP BY 1)
        )
    )"""


def sampled(archive: Archive, rows: str, table: str | None, size: int, seed: str) -> str:
    rank = f"sha256({sql_literal(seed + ':')} || identity)"
    lowest = f"FROM {population(archive, rows, table)} ORDER BY {rank} LIMIT {size}"
    drawn = keep(archive, f"SELECT stem AS drawn_stem, count(*) AS drawn_rows FROM ({lowest}) GROUP BY 1")
    stem, order = _stem(archive, rows, table), archive.table_info(table).order if table else "drawn_stem"
    return f"""(
        SELECT candidate.* FROM {rows} AS candidate JOIN {drawn} ON drawn_stem = {stem}
        QUALIFY row_number() OVER (PARTITION BY drawn_stem ORDER BY {order}) <= drawn_rows
    )"""


def _stem(archive: Archive, rows: str, table: str | None) -> str:
    if table == "audit_trail":
        # An erased revision keeps its hash, so erasing one that was drawn does not bring another in its place.
        return f"coalesce(record_hash, {_hashed(archive, _KEY_OF_A_REVISION)})"
    if table:
        return _hashed(archive, columns_in(archive.table_info(table).order, columns_of(archive, table)))
    return _hashed(archive, [f"row({listed(archive, rows)})"])


def _hashed(archive: Archive, key: list[str]) -> str:
    parts = ", ".join(f"coalesce({column}::TEXT, '')" for column in key)
    return f"sha256(concat_ws('/', {sql_literal(archive.id)}, {parts}))"
