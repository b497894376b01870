"""Rows without callers' words or reviewers' names. Only what redaction.toml lists gets through."""

import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path

import msgspec

from archiver.errors import UsageError
from archiver.export.subqueries import columns_of, keep
from archiver.queries.archive import Archive
from archiver.tables.engine import sql_identifier, sql_literal

KINDS = ("text", "reviewers")
MARK = "[redacted]"
_PLAIN_TWIN = "_text"
_TYPES_WITHOUT_TEXT = ("BOOLEAN", "INTEGER", "BIGINT", "HUGEINT", "DOUBLE", "DATE", "TIMESTAMP WITH TIME ZONE")
_ENUM_OPTIONS = """
    SELECT DISTINCT (defined ->> 'id') || '/' || coalesce(choice ->> 'key', choice ->> '$')
    FROM (
        SELECT defined, unnest(defined -> '$.schema.options[*]') AS choice
        FROM (
            SELECT unnest(definition -> '$.values[*]') AS defined
            FROM (
                SELECT definition FROM disposition_versions_history UNION ALL SELECT definition FROM test_runs_history
            )
        )
        WHERE (defined ->> '$.schema.kind') = 'enum'
    )
"""


class UnredactableError(UsageError):
    """The rows may hold what was to be left out, in a place where it cannot be told from the rest."""


class _Classes(msgspec.Struct, forbid_unknown_fields=True):
    kept: list[str] = []
    """Ids, codes, hashes, and what the organization wrote to define its questions."""
    text: list[str] = []
    """Left out by `text`."""
    answers: list[str] = []
    """Left out by `text`, unless it is a boolean, a number, null or one of its enum's options.

    So is its plain twin, whose name ends in _text.
    """
    reviewers: dict[str, str] = {}
    """A name or an email, and the column with that user's id. `reviewers` puts a pseudonym in its place."""
    people: list[str] = []
    """A name that has no id to make a pseudonym of. Left out by `reviewers`."""


@cache
def _sections() -> dict[str, _Classes]:
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, _Classes])


def _classes_of(table: str) -> _Classes:
    shared, own = _sections()["every_table"], _sections().get(table.removesuffix("_history"), _Classes())
    return _Classes(
        kept=shared.kept + own.kept,
        text=shared.text + own.text,
        answers=shared.answers + own.answers,
        reviewers=shared.reviewers | own.reviewers,
        people=shared.people + own.people,
    )


def refuse_unless_redactable(archive: Archive, table: str | None) -> None:
    if table is None:
        raise UnredactableError(
            "--redact cannot tell what a query's columns hold, so it cannot make them safe. Use --table and filters."
        )
    classes = _classes_of(table)
    known = {*classes.kept, *classes.text, *classes.answers, *classes.reviewers, *classes.people}
    known.update(_answer_columns(archive, table))
    for column, column_type in columns_of(archive, table).items():
        if column not in known and column_type not in _TYPES_WITHOUT_TEXT:
            raise UnredactableError(
                f"--redact cannot make {table} safe, since it does not know what its column {column} may hold. "
                "Export another table, or drop --redact."
            )


def redacted(archive: Archive, rows: str, table: str, kinds: Collection[str]) -> str:
    """The same columns with the same types. What was null stays null."""
    classes, types = _classes_of(table), columns_of(archive, table)
    replacements: dict[str, str] = {}
    if "text" in kinds:
        replacements |= {column: _marked(column, types[column]) for column in classes.text if column in types}
        if answers := _answer_columns(archive, table):
            options = keep(archive, _ENUM_OPTIONS)
            replacements |= {column: _answer(column, types, value_id, options) for column, value_id in answers.items()}
    if "reviewers" in kinds:
        replacements |= {column: _marked(column, types[column]) for column in classes.people}
        for column, user_id in classes.reviewers.items():
            # From the id, since anyone could test a guess at an email against its hash.
            pseudonym = f"'reviewer-' || left(sha256({sql_literal(archive.id + '/')} || {user_id}), 12)"
            replacements[column] = f"CASE WHEN {column} IS NOT NULL THEN {pseudonym} END"
    cells = (f"{replacements.get(name, sql_identifier(name))} AS {sql_identifier(name)}" for name in types)
    return f"(SELECT {', '.join(cells)} FROM {rows})"


def _answer_columns(archive: Archive, table: str) -> dict[str, str]:
    """Each column that holds an answer as text or JSON, with the SQL for the id of the value that it answers."""
    types = columns_of(archive, table)
    answers = {column: sql_literal(value_id) for column, value_id in archive.table_info(table).value_ids.items()}
    for column in _classes_of(table).answers:
        answers |= {name: "value_id" for name in (column, column + _PLAIN_TWIN) if name in types}
    return {column: value_id for column, value_id in answers.items() if types[column] not in _TYPES_WITHOUT_TEXT}


def _marked(column: str, column_type: str) -> str:
    mark = f"to_json('{MARK}')" if column_type == "JSON" else f"'{MARK}'"
    return f"CASE WHEN {sql_identifier(column)} IS NOT NULL THEN {mark} END"


def _answer(column: str, types: dict[str, str], value_id: str, options: str) -> str:
    """It goes by the content, since a reviewer can type a sentence in answer to a yes-or-no question."""
    answer = sql_identifier(column)
    source = column.removesuffix(_PLAIN_TWIN) if value_id == "value_id" else column
    as_json = sql_identifier(source) if types.get(source) == "JSON" else f"to_json({answer})"
    is_option = f"{value_id} || '/' || ({as_json} ->> '$') IN (FROM {options})"
    is_safe = f"json_type({as_json}) NOT IN ('VARCHAR', 'ARRAY', 'OBJECT') OR {is_option}"
    return f"CASE WHEN {is_safe} THEN {answer} ELSE {_marked(column, types[column])} END"
