"""Which records a bundle shows, and which it only proves to exist. The selected rows are in the view `bundled`.

`verify` runs the archive's own views over the records that are shown, so these are all that the views read for
those rows. None is of a call outside the selection.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from archiver.export.formats import batches
from archiver.export.selection import Selection
from archiver.export.subqueries import keep
from archiver.queries.archive import Archive

_REVISIONS = """
    SELECT record_seq FROM annotation_revisions_history
    SEMI JOIN (FROM bundled WHERE captured) USING (test_run_id, call_id, value_id, revision)
    UNION ALL
    SELECT record_seq FROM annotation_revisions_history
    WHERE record_hash IN (SELECT previous_record_hash FROM bundled WHERE captured)
"""
_NAMES = """
    SELECT record_seq FROM agents WHERE agent_id IN (SELECT agent_id FROM bundled WHERE captured)
    UNION ALL
    SELECT record_seq FROM dispositions WHERE disposition_id IN (SELECT disposition_id FROM bundled WHERE captured)
"""
_REVIEWERS = "SELECT record_seq FROM members WHERE user_id IN (SELECT created_by FROM bundled)"
# A test run's population may list its calls, and its error may name one.
_TEST_RUNS = """
    SELECT record_seq FROM (
        FROM test_runs_history WHERE test_run_id IN (SELECT test_run_id FROM bundled WHERE captured)
        QUALIFY record_seq = min(record_seq) OVER (PARTITION BY test_run_id)
    )
    WHERE (population IS NULL OR json_keys(population) = ['kind']) AND coalesce(error::TEXT, 'null') = 'null'
"""
_TESTED_VERSIONS = """
    FROM disposition_versions WHERE version_id IN (
        SELECT disposition_version_id FROM test_runs SEMI JOIN (FROM bundled WHERE captured) USING (test_run_id)
    )
"""
# Every version, since the next one proves when a result was replaced. An unlisted call is dated by its first run.
_PRODUCTION_RUNS = """
    SELECT record_seq FROM stored_production_runs SEMI JOIN bundled USING (call_id, disposition_id)
    UNION ALL
    SELECT record_seq FROM stored_production_runs
    WHERE call_id IN (SELECT call_id FROM bundled SEMI JOIN (FROM calls WHERE created_at IS NULL) USING (call_id))
    UNION ALL
    SELECT record_seq FROM calls SEMI JOIN bundled USING (call_id)
"""
_VERSIONS_THAT_RAN = "FROM disposition_versions SEMI JOIN bundled USING (disposition_id, version_number)"
_DEFINITIONS = """
    WITH versions AS ({versions})
    SELECT record_seq FROM versions
    UNION ALL
    SELECT record_seq FROM judge_versions
    WHERE judge_version_id IN (SELECT unnest(definition ->> '$.values[*].source.judgeVersionId') FROM versions)
"""


class Cited(NamedTuple):
    """Record numbers in order. Each is a query that runs as it is read, so finish one before starting another."""

    shown: Iterable[int]
    withheld: Iterable[int]


def cited_records(archive: Archive, selection: Selection) -> Cited:
    def numbers(*queries: str) -> Iterator[int]:
        found = " UNION ALL ".join(f"FROM {keep(archive, query)}" for query in queries)
        for batch in batches(archive.sql(f"SELECT DISTINCT record_seq FROM ({found}) ORDER BY record_seq")):
            yield from batch.column(0).to_pylist()

    is_trail = selection.table_name == "audit_trail"
    definitions = _DEFINITIONS.format(versions=_TESTED_VERSIONS if is_trail else _VERSIONS_THAT_RAN)
    if "text" in selection.redact:
        return Cited(numbers(definitions), numbers("SELECT DISTINCT record_seq FROM bundled WHERE record_seq > 0"))
    if not is_trail:
        return Cited(numbers(definitions, _PRODUCTION_RUNS), [])
    reviewers = [] if "reviewers" in selection.redact else [_REVIEWERS]
    return Cited(numbers(definitions, _REVISIONS, _NAMES, _TEST_RUNS, *reviewers), [])
