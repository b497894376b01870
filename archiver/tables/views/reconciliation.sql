WITH held AS (
    SELECT test_run_id, count(*) AS n FROM test_rows WHERE missing_since IS NULL GROUP BY ALL
), trail AS (
    SELECT test_run_id, count(*) FILTER (captured) AS captured, count(*) FILTER (NOT captured) AS uncaptured
    FROM audit_trail WHERE missing_since IS NULL AND NOT erased GROUP BY test_run_id
), reads AS (
    SELECT test_run_id, row_total, kept_out_rows, kept_out_revisions, record_seq
    FROM $test_run_reads QUALIFY record_seq = max(record_seq) OVER (PARTITION BY test_run_id)
), destroyed AS (
    SELECT r.test_run_id, r.snapshot, 1 AS row_count, 0 AS revision_count, false AS expired, record_seq
    FROM (SELECT unnest("rows") AS r, record_seq FROM $erasures) WHERE NOT r.missing
    UNION ALL
    SELECT r.test_run_id, r.snapshot, 0, 1, false, record_seq
    FROM (SELECT unnest(revisions) AS r, record_seq FROM $erasures) WHERE NOT r.missing
    UNION ALL
    SELECT r.test_run_id, r.snapshot, r.rows, r.revisions, true, record_seq
    FROM (SELECT unnest(test_runs) AS r, record_seq FROM $expiries)
), gone AS (
    -- A read counts what it passed over, so only what was destroyed after it has to be added.
    SELECT test_run_id,
        sum(row_count) FILTER (NOT expired) AS erased_rows, sum(revision_count) FILTER (NOT expired) AS erased_revisions,
        sum(row_count) FILTER (expired) AS expired_rows, sum(revision_count) FILTER (expired) AS expired_revisions,
        sum(row_count) FILTER (is_news) AS later_rows, sum(revision_count) FILTER (is_news) AS later_revisions
    FROM (
        SELECT destroyed.*, reads.kept_out_rows IS NULL OR destroyed.record_seq > reads.record_seq AS is_news
        FROM destroyed LEFT JOIN reads USING (test_run_id) WHERE destroyed.snapshot <= $as_of
    )
    GROUP BY test_run_id
), counted AS (
    SELECT test_run_id, agent_id, disposition_id, created_at, reads.row_total AS bland_rows,
        coalesce(held.n, 0) AS held_rows, coalesce(gone.erased_rows, 0)::BIGINT AS erased_rows,
        coalesce(gone.expired_rows, 0)::BIGINT AS expired_rows,
        (coalesce(reads.kept_out_rows, 0) + coalesce(later_rows, 0))::BIGINT AS kept_out_rows,
        correction_count AS bland_revisions,
        coalesce(trail.captured, 0) AS captured_revisions, coalesce(trail.uncaptured, 0) AS uncaptured_revisions,
        coalesce(gone.erased_revisions, 0)::BIGINT AS erased_revisions,
        coalesce(gone.expired_revisions, 0)::BIGINT AS expired_revisions,
        (coalesce(reads.kept_out_revisions, 0) + coalesce(later_revisions, 0))::BIGINT AS kept_out_revisions,
        observed_at
    FROM test_runs
    LEFT JOIN reads USING (test_run_id)
    LEFT JOIN held USING (test_run_id)
    LEFT JOIN trail USING (test_run_id)
    LEFT JOIN gone USING (test_run_id)
    WHERE missing_since IS NULL
)
SELECT * EXCLUDE (observed_at),
    coalesce(
        bland_rows = held_rows + kept_out_rows
        AND bland_revisions = captured_revisions + uncaptured_revisions + kept_out_revisions, false
    ) AS reconciles,
    observed_at
FROM counted
