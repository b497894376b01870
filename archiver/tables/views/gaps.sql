-- A gap's record goes missing when the gap closes. Each time that it opens again is a new row.
WITH numbered AS (
    SELECT *, count(missing_since) OVER (
        PARTITION BY gap_key ORDER BY record_seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS occurrence
    FROM $gaps
)
SELECT kind, missing_since IS NULL AS is_open, detail, agent_id, disposition_id, test_run_id, call_id, value_id,
    min(snapshot) OVER occurrences AS snapshot, min(observed_at) OVER occurrences AS observed_at,
    CASE WHEN missing_since IS NOT NULL THEN numbered.snapshot END AS closed_snapshot, missing_since AS closed_at,
    min(record_seq) OVER occurrences AS record_seq
FROM numbered
WINDOW occurrences AS (PARTITION BY gap_key, occurrence)
QUALIFY numbered.record_seq = max(numbered.record_seq) OVER occurrences
