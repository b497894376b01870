-- Each is read more than once, and a temporary table spills to disk. The handle is pinned to the later snapshot.
CREATE OR REPLACE TEMP TABLE changed_values AS
SELECT 'production' AS source, record_seq, snapshot, call_id, disposition_id, value_id, value_key, old_state, old_value,
    new_state, new_value, old_version_number, new_version_number, NULL::TEXT AS test_run_id
FROM production_changes
WHERE snapshot > getvariable('after');

INSERT INTO changed_values BY NAME
SELECT 'test' AS source, record_seq, snapshot, call_id, disposition_id, value_id, value_key, test_run_id,
    lag(state) OVER cell AS old_state, lag(value) OVER cell AS old_value, state AS new_state, value AS new_value
FROM test_results_history
WHERE call_id IN (SELECT call_id FROM test_rows_history WHERE valid_to > getvariable('after'))
WINDOW cell AS (PARTITION BY test_run_id, call_id, value_id ORDER BY record_seq)
QUALIFY snapshot > getvariable('after') AND row_number() OVER cell > 1
    AND answers_differ(old_state, old_value, new_state, new_value);

CREATE OR REPLACE TEMP TABLE steps AS
WITH versions AS NOT MATERIALIZED (
    SELECT 'production_runs' AS thing, call_id AS id, disposition_id AS within, record_seq, valid_from, valid_to,
        missing_since, status IN ('complete', 'failed', 'cancelled') AS finished,
        concat(run_id, status, epoch_us(completed_at)) AS attempt
    FROM production_runs_history
    UNION ALL
    SELECT 'test_runs', test_run_id, NULL, record_seq, valid_from, valid_to, missing_since,
        status IN ('complete', 'partial', 'failed', 'cancelled'), NULL
    FROM test_runs_history
    UNION ALL
    SELECT 'test_rows', call_id, test_run_id, record_seq, valid_from, valid_to, missing_since,
        status IN ('complete', 'failed'), NULL
    FROM test_rows_history
    UNION ALL
    SELECT 'backfills', backfill_id, NULL, record_seq, valid_from, valid_to, missing_since,
        status IN ('complete', 'partial', 'failed', 'cancelled'), NULL
    FROM backfills_history
    UNION ALL
    SELECT 'revisions', call_id, concat_ws('/', test_run_id, value_id, revision), record_seq, valid_from, valid_to,
        missing_since, NULL, NULL
    FROM annotation_revisions_history
    UNION ALL
    SELECT 'agents', agent_id, NULL, record_seq, valid_from, valid_to, missing_since, NULL, NULL FROM agents_history
    UNION ALL
    SELECT 'dispositions', disposition_id, NULL, record_seq, valid_from, valid_to, missing_since, NULL, NULL
    FROM dispositions_history
    UNION ALL
    SELECT 'versions', version_id, NULL, record_seq, valid_from, valid_to, missing_since, NULL, NULL
    FROM disposition_versions_history
    UNION ALL
    SELECT 'members', user_id, NULL, record_seq, valid_from, valid_to, missing_since, NULL, NULL FROM members_history
), compared AS (
    SELECT *, missing_since IS NOT NULL AS missing, lag(missing_since IS NOT NULL) OVER life AS was_missing,
        lag(CASE WHEN finished THEN coalesce(attempt, '') END IGNORE NULLS) OVER life AS earlier_attempt
    FROM versions
    WHERE id IN (SELECT id FROM versions WHERE valid_from > getvariable('after'))
    WINDOW life AS (PARTITION BY thing, id, within ORDER BY record_seq)
)
SELECT thing, id, within, valid_from AS snapshot, record_seq, unnest(list_filter([
    CASE WHEN was_missing AND NOT missing THEN 'returned' END,
    CASE
        WHEN missing THEN 'missing'
        WHEN was_missing IS NULL THEN 'new'
        WHEN finished AND earlier_attempt IS NULL THEN 'finished'
        WHEN finished AND (attempt <> earlier_attempt OR record_seq IN (SELECT record_seq FROM changed_values))
            THEN 'replaced'
        -- Bland's row carries its latest corrections, so each of those changes it.
        WHEN NOT was_missing AND thing <> 'test_rows' THEN 'changed'
    END
], lambda step: step IS NOT NULL)) AS change
FROM compared
WHERE valid_from > getvariable('after');
