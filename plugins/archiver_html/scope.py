"""What a report may show. Sections read the `shown_` tables made here, so the filters are applied in one place."""

from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import archiver

_TOTALS = """
    SELECT count(*), count(DISTINCT call_id), count(DISTINCT created_by), count(*) FILTER (NOT captured AND NOT erased),
        count(missing_since) FILTER (NOT erased), min(created_at), max(created_at)
    FROM shown_trail
"""


class Totals(NamedTuple):
    revisions: int
    calls: int
    reviewers: int
    uncaptured: int
    missing: int
    first: datetime | None
    last: datetime | None


class Scope:
    def __init__(self, export: archiver.Export) -> None:
        self._export = export
        self.archive = export.archive
        self.selection = chosen = export.selection
        self.by_subject = bool(chosen.agents or chosen.dispositions or chosen.calls)
        self.by_period = bool(chosen.since or chosen.until or chosen.after_snapshot)
        self._any_time = replace(chosen, since=None, until=None, after_snapshot=None)
        self._keep("shown_trail", "audit_trail", chosen)
        self._keep_gaps()
        self._keep_rates()
        self._keep_erasures()
        self.totals = Totals(*self.fetch(_TOTALS)[0])

    def fetch(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.archive.sql(query, parameters or None).fetchall()

    def count(self, rows: str) -> int:
        return int(self.fetch(f"SELECT count(*) FROM {rows}")[0][0])

    def _keep(self, name: str, table: str, selection: archiver.Selection) -> None:
        replace(self._export, selection=replace(selection, table=table)).rows(ordered=False).to_table(name)

    def _overlaps_period(self, start: str, end: str, last_snapshot: str) -> str:
        """SQL on three columns, where a null end means that it has not ended."""
        since, until, after = self.selection.since, self.selection.until, self.selection.after_snapshot
        tests = [
            since and f"coalesce({end} >= TIMESTAMPTZ '{since.isoformat()}', true)",
            until and f"{start} < TIMESTAMPTZ '{until.isoformat()}'",
            after and f"coalesce({last_snapshot} > {after}, true)",
        ]
        return " AND ".join(test for test in ["true", *tests] if test)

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
        if self.selection.calls:
            self._keep("tested", "test_rows_history", self._any_time)
            self._keep("scored", "production_runs_history", self._any_time)
            owners = """
                SELECT agent_id, disposition_id, test_run_id FROM tested
                UNION SELECT agent_id, disposition_id, NULL FROM scored
            """
        else:
            self._keep("defined", "dispositions_history", self._any_time)
            owners = "SELECT agent_id, disposition_id, NULL AS test_run_id FROM defined"
        self.archive.execute(f"""
            INSERT INTO shown_gaps BY NAME
            SELECT kind, is_open, snapshot, observed_at, closed_snapshot, closed_at, record_seq FROM gaps AS g
            WHERE call_id IS NULL AND record_seq NOT IN (SELECT record_seq FROM shown_gaps) AND (
                coalesce(agent_id, disposition_id, test_run_id) IS NULL OR EXISTS (
                    FROM ({owners}) AS o
                    WHERE o.agent_id = g.agent_id AND (g.disposition_id IS NULL OR o.disposition_id = g.disposition_id)
                        AND (g.test_run_id IS NULL OR o.test_run_id = g.test_run_id)
                )
            )
        """)

    def _keep_rates(self) -> None:
        self._keep("shown_rates", "correction_rates", replace(self._any_time, calls=()))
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

    def _keep_erasures(self) -> None:
        """An erasure names no agent or call, so only its revisions can tie it to a selection."""
        in_period = self._overlaps_period("erased_at", "erased_at", "after_snapshot + 1")
        self.archive.execute(f"""
            CREATE TABLE shown_erasures AS FROM erasures
            WHERE {"false" if self.by_subject else in_period} OR record_seq IN (
                SELECT record_seq FROM (SELECT record_seq, unnest(record_hashes) AS record_hash FROM erasures)
                WHERE record_hash IN (SELECT record_hash FROM shown_trail WHERE erased)
            )
        """)
