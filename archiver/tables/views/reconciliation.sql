WITH held AS (
    SELECT test_run_id, count(*) AS n FROM test_rows WHERE missing_since IS NULL GROUP BY ALL
), trail AS (
    SELECT test_run_id, count(*) FILTER (captured) AS captured, count(*) FILTER (NOT captured) AS uncaptured
    FROM audit_trail WHERE missing_since IS NULL AND NOT erased GROUP BY test_run_id
), gone AS (
    SELECT item.test_run_id, count(*) FILTER (is_row) AS row_count, count(*) FILTER (NOT is_row) AS revision_count
    FROM (
        SELECT unnest("rows") AS item, true AS is_row FROM $erasures
        UNION ALL
        SELECT {'test_run_id': r.test_run_id, 'snapshot': r.snapshot, 'missing': r.missing}, false
        FROM (SELECT unnest(revisions) AS r FROM $erasures)
    )
    WHERE NOT item.missing AND item.snapshot <= $as_of
    GROUP BY ALL
), totals AS (
    SELECT test_run_id, arg_max(row_total, record_seq) AS row_total FROM $test_run_reads GROUP BY ALL
)
SELECT test_run_id, agent_id, disposition_id, created_at, totals.row_total AS bland_rows,
    coalesce(held.n, 0) AS held_rows, coalesce(gone.row_count, 0) AS erased_rows, correction_count AS bland_revisions,
    coalesce(trail.captured, 0) AS captured_revisions, coalesce(trail.uncaptured, 0) AS uncaptured_revisions,
    coalesce(gone.revision_count, 0) AS erased_revisions,
    coalesce(
        bland_rows = held_rows + erased_rows
        AND bland_revisions = captured_revisions + uncaptured_revisions + erased_revisions, false
    ) AS reconciles,
    observed_at
FROM test_runs
LEFT JOIN totals USING (test_run_id)
LEFT JOIN held USING (test_run_id)
LEFT JOIN trail USING (test_run_id)
LEFT JOIN gone USING (test_run_id)
WHERE missing_since IS NULL
