"""Keeping a user's SQL from writing files, while it may still read any.

DuckDB has no such mode: its switches for file access cover reading and writing together. So there are
two guards. Statements that write are refused before any runs, and all but a few settings are locked,
since some make DuckDB write by itself, as for logs and profiles.
"""

import re

import duckdb

from archiver.errors import UsageError

_HARMLESS_TYPES = {
    *("SELECT", "MULTI", "CALL", "PRAGMA", "SET", "EXECUTE", "TRANSACTION", "ANALYZE", "DETACH"),
    # These reach only tables in memory, since no database can be attached for writing.
    *("CREATE", "ALTER", "DROP", "INSERT", "UPDATE", "DELETE", "MERGE_INTO", "COPY"),
}
_WRAPPER = re.compile(r"\s*(explain\s*(\(\s*(analy[sz]e|format)\b[^()]*\)|analy[sz]e\b)?|prepare\s+\w+\s+as\b)", re.I)
_READ_ONLY_ATTACH = re.compile(r"\s*attach\b[^()]*\(\s*read_only\s*\)[\s;]*", re.I)
_WRITES = re.compile(
    r"""
    \bcopy\b .* \bto\b  # It can stand inside a WITH clause, in what is otherwise a SELECT.
    | ^\s* (update \s+ extensions \b | import \b)
    # These run SQL that is given as text or in a file, where it cannot be seen.
    | \b query "? \s* \( | \b (json_execute_serialized_sql | import_database | \w+_external_resource\w*) \b
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_FREE_SETTINGS = [
    *("TimeZone", "Calendar", "default_collation", "default_order", "default_null_order", "preserve_insertion_order"),
    *("integer_division", "ieee_floating_point_ops", "binary_as_string", "scalar_subquery_error_on_multiple_rows"),
    *("threads", "max_memory", "max_temp_directory_size", "max_execution_time", "max_expression_depth", "pivot_limit"),
    *("schema", "search_path", "file_search_path", "explain_output", "enable_progress_bar", "max_vacuum_tasks"),
]
_TEXT_TOKENS = (duckdb.token_type.string_const, duckdb.token_type.comment)
_REFUSAL = (
    "A query only reads, and this one could write files. To save rows, use `archiver export NAME --query`. "
    "To read another database, attach it with (READ_ONLY)."
)


def lock_settings(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(
        f"SET allow_persistent_secrets = false; SET allowed_configs = {_FREE_SETTINGS}; SET lock_configuration = true"
    )


def refuse_writes(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    for statement in connection.extract_statements(sql):
        # The statement's own text, in which DuckDB has replaced unusual spaces with plain ones.
        text = statement.query
        code = _without_text(text)
        if _WRITES.search(code):
            raise UsageError(_REFUSAL)
        if wrapper := _WRAPPER.match(code):  # EXPLAIN ANALYZE and EXECUTE run what they are given.
            refuse_writes(connection, text.encode()[wrapper.end() :].decode())
        elif _type_name(statement) not in _HARMLESS_TYPES and not _READ_ONLY_ATTACH.fullmatch(code):
            raise UsageError(_REFUSAL)


def _type_name(statement: duckdb.Statement) -> str | None:
    try:
        return str(statement.type.name)
    except ValueError:  # DuckDB's parser knows statements that its Python package has no name for.
        return None


def is_one_select(sql: str) -> bool:
    return [_type_name(statement) for statement in duckdb.extract_statements(sql)] == ["SELECT"]


def _without_text(sql: str) -> str:
    """Strings and comments become spaces. There is a character for each byte, since DuckDB's offsets count bytes."""
    code = sql.encode().decode("latin-1")
    tokens = duckdb.tokenize(sql)
    ends = [start for start, _ in tokens[1:]] + [len(code)]
    pieces = [" " * tokens[0][0]] if tokens else []
    for (start, token_type), end in zip(tokens, ends, strict=False):
        pieces.append(" " * (end - start) if token_type in _TEXT_TOKENS else code[start:end])
    return "".join(pieces)
