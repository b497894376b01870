-- No filter gets through the full join, so `diff` bounds its work with a variable: a range of record_seq.
WITH finished AS (
    -- Pairing finished versions leaves out a run that is merely finishing, and steps over one being redone.
    SELECT *, lag({'seq': record_seq, 'run_id': run_id, 'version': version_number, 'snapshot': snapshot})
        OVER (PARTITION BY call_id, disposition_id ORDER BY record_seq) AS earlier
    FROM $production_runs
    WHERE missing_since IS NULL AND status IN $finished_in_production
        AND call_id IN (
            SELECT call_id FROM $production_runs LEFT JOIN $replaced AS later USING (record_seq)
            WHERE CASE WHEN getvariable('archiver_first_seq') IS NULL THEN later.snapshot IS NOT NULL
                ELSE record_seq BETWEEN getvariable('archiver_first_seq') AND getvariable('archiver_last_seq') END
        )
), pairs AS (
    SELECT * FROM finished WHERE earlier IS NOT NULL AND coalesce(
        record_seq BETWEEN getvariable('archiver_first_seq') AND getvariable('archiver_last_seq'), true
    )
), old_results AS (
    SELECT p.record_seq, r.value_id, r.value_key, r.state, r.value
    FROM pairs AS p JOIN $production_results AS r ON r.record_seq = p.earlier.seq
), new_results AS (
    SELECT record_seq, r.value_id, r.value_key, r.state, r.value
    FROM pairs JOIN $production_results AS r USING (record_seq)
)
SELECT p.call_id, coalesce(n.value_key, o.value_key) AS value_key, o.state AS old_state, o.value AS old_value,
    n.state AS new_state, n.value AS new_value, p.earlier.version AS old_version_number,
    p.version_number AS new_version_number, p.earlier.run_id AS old_run_id, p.run_id AS new_run_id, value_id,
    p.agent_id, p.disposition_id, p.created_at, p.earlier.snapshot AS old_snapshot, p.snapshot, p.observed_at, record_seq,
    c.call_created_at, o.value ->> '$$' AS old_value_text, n.value ->> '$$' AS new_value_text
FROM old_results AS o
FULL JOIN new_results AS n USING (record_seq, value_id)
JOIN pairs AS p USING (record_seq)
LEFT JOIN $call_times AS c ON c.call_id = p.call_id
WHERE answers_differ(o.state, o.value, n.state, n.value)
