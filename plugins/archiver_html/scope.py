"""What a report may show.

Sections read the `shown_` tables made here, so the filters are applied in one place. Anything that can hold
a caller's words or a person's name comes through `Export.rows`, which is what redacts it.
"""

from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import archiver
from archiver_html.drawing import is_drawable

_TRAIL_FACTS = "* EXCLUDE (engine_value, previous_value, new_value, explanation)"
_TOTALS = f"""
    SELECT count(*), count(DISTINCT call_id), count(DISTINCT created_by), count(*) FILTER (NOT captured AND NOT erased),
        count(missing_since) FILTER (NOT erased), count(*) FILTER (erased), count(*) FILTER (drawn_at IS NULL),
        min(drawn_at), max(drawn_at)
    FROM (SELECT *, CASE WHEN {is_drawable("created_at")} THEN created_at END AS drawn_at FROM shown_trail)
"""
# A value keeps its id when its key is renamed. It goes by its newest key, with the earlier ones beside it.
_QUESTIONS = """
    CREATE TABLE questions AS
    WITH published AS (
        SELECT disposition_id, published_at, unnest(definition -> '$.values[*]') AS value FROM disposition_versions
    ), uses AS (
        SELECT disposition_id, value ->> 'id' AS value_id, value ->> 'key' AS value_key, published_at AS used_at
        FROM published
        UNION ALL
        SELECT v.disposition_id, value_id, value_key, created_at
        FROM test_run_values AS v JOIN test_runs USING (test_run_id)
    ), named AS (
        SELECT disposition_id, value_id, list(value_key ORDER BY last_used DESC, value_key) AS keys
        FROM (SELECT * EXCLUDE (used_at), max(used_at) AS last_used FROM uses WHERE value_key IS NOT NULL GROUP BY ALL)
        GROUP BY ALL
    )
    SELECT disposition_id, value_id, keys[1] AS question, nullif(array_to_string(keys[2:], ', '), '') AS formerly
    FROM named
"""
_DESTRUCTIONS = ("shown_erasures", "shown_expiries")
_CHANGED_RATES = "list_has_any(test_run_ids, (SELECT flatten(list(DISTINCT run_ids)) FROM shown_rates)) IS TRUE"
_NAMES = """
    CREATE TABLE agent_names AS SELECT agent_id, coalesce(name, agent_id) AS agent FROM agents;
    CREATE TABLE owners AS
    SELECT agent_id, disposition_id, concat_ws(' · ', agent, coalesce(name, disposition_id)) AS owner
    FROM dispositions LEFT JOIN agent_names USING (agent_id)
"""


class Totals(NamedTuple):
    revisions: int
    calls: int
    reviewers: int
    uncaptured: int
    missing: int
    erased: int
    undated: int
    first: datetime | None
    last: datetime | None


class Scope:
    def __init__(self, export: archiver.Export) -> None:
        self.export = export
        self.archive = export.archive
        self.selection = chosen = export.selection
        self.by_subject = bool(chosen.agents or chosen.dispositions or chosen.calls)
        self.by_period = bool(chosen.since or chosen.until or chosen.after_snapshot)
        self.is_newest = self.archive.snapshot == self.archive.log.head.snapshot
        self.now = archiver.utc_now() if self.is_newest else None
        """None for an earlier snapshot, whose age is no outage."""
        self.population = export.population().shape[0] if chosen.sample else 0
        self._unsampled = replace(chosen, sample=None, seed=None)
        self._any_time = replace(self._unsampled, since=None, until=None, after_snapshot=None)
        self._everything = archiver.Selection(redact=chosen.redact)
        self.trail = replace(export, selection=replace(chosen, table="audit_trail")).rows(deletions=False)
        """In order, with the answers and explanations, which are too large to keep in `shown_trail`."""
        self.trail.project(_TRAIL_FACTS).to_table("shown_trail")
        self.totals = Totals(*self.fetch(_TOTALS)[0])
        self.archive.execute(_QUESTIONS)
        self.archive.execute(_NAMES)
        if self.by_subject:
            self._keep_subjects()
        self._keep_gaps()
        self._keep_rates()
        self._keep_trends()
        self.has_lost_calls = bool(self.count("erasures") or self.count("expiries"))
        self._keep_erasures()
        self._keep_expiries()
        self._keep_holds()
        self.rates_lack_calls = any(self.count(f"{shown} WHERE changed_rates") for shown in _DESTRUCTIONS)
        self.erased_reviewers = self.count("member_erasures WHERE user_id IN (SELECT created_by FROM shown_trail)")
        self.open_gaps = self.count("shown_gaps WHERE is_open")
        [(self.expired_calls,)] = self.fetch("SELECT sum(expired_calls) FROM shown_expiries")
        [(self.snapshot_status,)] = self.fetch("SELECT arg_max(status, snapshot) FROM snapshots")

    def fetch(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.archive.sql(query, parameters or None).fetchall()

    def count(self, rows: str) -> int:
        return int(self.fetch(f"SELECT count(*) FROM {rows}")[0][0])

    def _keep(self, name: str, table: str, selection: archiver.Selection) -> None:
        export = replace(self.export, selection=replace(selection, table=table))
        export.rows(ordered=False, deletions=False).to_table(name)

    def _overlaps_period(self, start: str, end: str, last_snapshot: str) -> str:
        """SQL on three columns, where a null end means that it has not ended."""
        since, until, after = self.selection.since, self.selection.until, self.selection.after_snapshot
        tests = [
            since and f"coalesce({end} >= TIMESTAMPTZ '{since.isoformat()}', true)",
            until and f"{start} < TIMESTAMPTZ '{until.isoformat()}'",
            after and f"coalesce({last_snapshot} > {after}, true)",
        ]
        return " AND ".join(test for test in ["true", *tests] if test)

    def _keep_subjects(self) -> None:
        """The agents, dispositions and test runs that contain the selection."""
        if self.selection.calls:
            self._keep("tested", "test_rows_history", self._any_time)
            self._keep("scored", "production_runs_history", self._any_time)
            subjects = """
                SELECT agent_id, disposition_id, test_run_id FROM tested
                UNION SELECT agent_id, disposition_id, NULL FROM scored
            """
        else:
            self._keep("defined", "dispositions_history", self._any_time)
            subjects = "SELECT agent_id, disposition_id, NULL AS test_run_id FROM defined"
        self.archive.execute(f"CREATE TABLE subjects AS {subjects}")

    def _keep_gaps(self) -> None:
        self._keep("shown_gaps", "gaps", self._any_time)
        if self.by_subject:
            self._add_wider_gaps()
        if self.by_period:
            # A gap is found after what it lost, so an open one can bear on any period. One that names a call
            # must be tied to the period, or it would disclose that call.
            open_in_period = self._overlaps_period("observed_at", "closed_at", "closed_snapshot")
            self.archive.execute(f"""
                DELETE FROM shown_gaps WHERE NOT CASE
                    WHEN call_id IS NULL THEN is_open OR {open_in_period}
                    WHEN call_id IN (SELECT call_id FROM shown_trail WHERE NOT erased) THEN true
                    ELSE {self._overlaps_period("observed_at", "observed_at", "snapshot")}
                END
            """)

    def _add_wider_gaps(self) -> None:
        """Gaps of something that contains the selection. Their details can name other things, so they are dropped."""
        self.archive.execute("""
            INSERT INTO shown_gaps BY NAME
            SELECT kind, is_open, snapshot, observed_at, closed_snapshot, closed_at, record_seq FROM gaps AS g
            WHERE call_id IS NULL AND record_seq NOT IN (SELECT record_seq FROM shown_gaps) AND (
                coalesce(agent_id, disposition_id, test_run_id) IS NULL OR EXISTS (
                    FROM subjects AS o
                    WHERE o.agent_id = g.agent_id AND (g.disposition_id IS NULL OR o.disposition_id = g.disposition_id)
                        AND (g.test_run_id IS NULL OR o.test_run_id = g.test_run_id)
                )
            )
        """)

    def _keep_rates(self) -> None:
        self._keep("rates", "correction_rates", replace(self._any_time, calls=()))
        self.archive.execute("""
            CREATE TABLE shown_rates AS
            SELECT rates.*, run_ids FROM rates LEFT JOIN (
                SELECT agent_id, disposition_id, definition_hash, list(test_run_id) AS run_ids
                FROM test_runs GROUP BY ALL
            ) USING (agent_id, disposition_id, definition_hash)
        """)
        if self.selection.calls:  # A rate is made of other calls too.
            self.archive.execute("DELETE FROM shown_rates")
        elif self.by_period:
            self.archive.execute(f"""
                DELETE FROM shown_rates AS r WHERE NOT EXISTS (
                    FROM (
                        SELECT *, min(valid_from) OVER (PARTITION BY test_run_id) AS first_seen FROM test_runs_history
                    ) AS t
                    WHERE (t.agent_id, t.disposition_id, t.definition_hash)
                        IS NOT DISTINCT FROM (r.agent_id, r.disposition_id, r.definition_hash)
                    AND (
                        test_run_id IN (SELECT test_run_id FROM shown_trail)
                        OR {self._overlaps_period("created_at", "created_at", "first_seen")}
                    )
                )
            """)

    def _keep_trends(self) -> None:
        self._keep("shown_trends", "value_trends", replace(self._unsampled, calls=(), after_snapshot=None))
        if self.selection.calls:
            self.archive.execute("DELETE FROM shown_trends")

    def _keep_erasures(self) -> None:
        """An erasure names no agent or call, so any that came after the period began may have touched it.

        Only its revisions can tie it to a selection. Without such a tie, who made it and why is left out.
        """
        self._keep("all_erasures", "erasures", self._everything)
        in_period = self._overlaps_period("erased_at", "erased_at", "after_snapshot + 1")
        since_start = self._overlaps_period("'-infinity'::TIMESTAMPTZ", "erased_at", "NULL")
        self.archive.execute(f"""
            CREATE TABLE shown_erasures AS
            SELECT * EXCLUDE (record_hashes), ({not self.by_subject} AND {in_period}) OR record_seq IN (
                SELECT record_seq FROM (SELECT record_seq, unnest(record_hashes) AS record_hash FROM all_erasures)
                WHERE record_hash IN (SELECT record_hash FROM shown_trail WHERE erased)
            ) AS is_tied, {_CHANGED_RATES} AS changed_rates
            FROM all_erasures WHERE erased_records > 0 AND (is_tied OR changed_rates OR {since_start})
        """)

    def _keep_expiries(self) -> None:
        self._keep("all_expiries", "expiries", self._everything)
        reaches_period = self._overlaps_period("'-infinity'::TIMESTAMPTZ", "cutoff", "NULL")
        self.archive.execute(f"""
            CREATE TABLE shown_expiries AS
            SELECT *, {_CHANGED_RATES} AS changed_rates FROM all_expiries WHERE changed_rates OR {reaches_period}
        """)

    def _keep_holds(self) -> None:
        """Those in force, unless they are of other agents."""
        self._keep("shown_holds", "holds", self._everything)
        self.archive.execute("DELETE FROM shown_holds WHERE NOT in_force")
        if self.by_subject:
            self.archive.execute("""
                DELETE FROM shown_holds
                WHERE named_calls = 0 AND NOT list_has_any(agent_ids, (SELECT list(agent_id) FROM subjects))
            """)
