WITH held AS (
    -- What Bland said of a revision later is in annotation_revisions, and gaps reports it.
    SELECT * REPLACE (last_value(missing_since) OVER versions AS missing_since)
    FROM $annotation_revisions
    WINDOW versions AS (
        PARTITION BY test_run_id, call_id, value_id, revision ORDER BY record_seq
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
    QUALIFY row_number() OVER versions = 1
), numbered AS (
    -- Each held revision also stands for the numbers between it and the one held before it.
    SELECT *, revision AS held_revision, unnest(range(coalesce(earlier.revision, 0) + 1, revision + 1)) AS number
    FROM (
        SELECT *, lag({
            'revision': revision, 'state': corrected_state, 'value': corrected_value, 'by': created_by,
            'at': created_at, 'hash': record_hash
        }) OVER (PARTITION BY test_run_id, call_id, value_id ORDER BY revision) AS earlier
        FROM held
    )
), trail AS (
    SELECT test_run_id, call_id, value_id, agent_id, disposition_id, number AS revision,
        number = held_revision AS captured, false AS erased, number = earlier.revision + 1 AS follows_held,
        original_state AS engine_state, original_value AS engine_value,
        CASE WHEN number = 1 THEN original_state WHEN follows_held THEN earlier.state ELSE 'unknown' END AS previous_state,
        CASE WHEN number = 1 THEN original_value WHEN follows_held THEN earlier.value END AS previous_value,
        CASE WHEN follows_held THEN earlier.by END AS previous_by,
        CASE WHEN follows_held THEN earlier.hash END AS previous_record_hash,
        CASE WHEN captured THEN annotation_id END AS annotation_id,
        CASE WHEN captured THEN corrected_state END AS new_state,
        CASE WHEN captured THEN corrected_value END AS new_value,
        CASE WHEN captured THEN explanation END AS explanation,
        CASE WHEN captured THEN created_by END AS created_by,
        CASE WHEN captured THEN record_hash END AS record_hash,
        CASE WHEN captured THEN record_seq END AS record_seq,
        CASE WHEN captured THEN numbered.created_at END AS created_at,
        CASE WHEN captured THEN numbered.created_at ELSE earlier.at END AS not_before,
        numbered.created_at AS not_after, missing_since, observed_at, snapshot
    FROM numbered
    UNION ALL BY NAME
    SELECT r.* EXCLUDE (missing), false AS captured, true AS erased, r.created_at AS not_before,
        r.created_at AS not_after, erased_at AS observed_at
    FROM (SELECT unnest(revisions) AS r, erased_at FROM $erasures)
    WHERE r.snapshot <= $as_of
)
SELECT t.created_at, a.name AS agent_name, d.name AS disposition_name, t.call_id, v.value_key, t.revision, t.captured,
    t.erased, t.engine_state, t.engine_value, t.previous_state, t.previous_value, t.new_state, t.new_value,
    t.explanation, nullif(concat_ws(' ', m.first_name, m.last_name), '') AS created_by_name,
    m.member_email AS created_by_email, t.created_by, t.previous_by, t.annotation_id, t.test_run_id, t.value_id,
    t.agent_id, t.disposition_id, d.key AS disposition_key,
    -- With no revision to go by: none precedes its test run, or follows the moment at which it was seen.
    coalesce(t.not_before, CASE WHEN r.created_at > t.not_after THEN t.not_after ELSE r.created_at END) AS not_before,
    coalesce(t.not_after, t.observed_at) AS not_after, t.missing_since, t.observed_at, t.snapshot, t.record_seq,
    t.record_hash, t.previous_record_hash
FROM trail AS t
LEFT JOIN test_run_values AS v USING (test_run_id, value_id)
LEFT JOIN test_runs AS r ON r.test_run_id = t.test_run_id
LEFT JOIN agents AS a ON a.agent_id = t.agent_id
LEFT JOIN dispositions AS d ON d.agent_id = t.agent_id AND d.disposition_id = t.disposition_id
LEFT JOIN members AS m ON m.user_id = t.created_by
