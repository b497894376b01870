-- In stages, because joins and windows in one statement compete for the memory budget.
CREATE OR REPLACE TEMP TABLE rewritten AS SELECT DISTINCT record_seq FROM changed_values;

CREATE OR REPLACE TEMP TABLE touched AS
WITH versions AS NOT MATERIALIZED (
    SELECT 'production_runs' AS thing, call_id AS id, disposition_id AS within, record_seq, valid_from,
        missing_since, status IN $finished_in_production AS finished,
        hash(run_id, status, completed_at) AS attempt
    FROM stored_production_runs
    UNION ALL
    SELECT 'test_runs', test_run_id, NULL, record_seq, valid_from, missing_since,
        status IN $finished, NULL
    FROM test_runs_history
    UNION ALL
    SELECT 'test_rows', call_id, test_run_id, record_seq, valid_from, missing_since,
        status IN $finished, NULL
    FROM test_rows_history
    UNION ALL
    SELECT 'backfills', backfill_id, NULL, record_seq, valid_from, missing_since,
        status IN $finished, NULL
    FROM backfills_history
    UNION ALL
    SELECT 'revisions', call_id, concat_ws('/', test_run_id, value_id, revision), record_seq, valid_from,
        missing_since, NULL, NULL
    FROM annotation_revisions_history
    UNION ALL
    SELECT 'agents', agent_id, NULL, record_seq, valid_from, missing_since, NULL, NULL FROM agents_history
    UNION ALL
    SELECT 'dispositions', disposition_id, NULL, record_seq, valid_from, missing_since, NULL, NULL
    FROM dispositions_history
    UNION ALL
    SELECT 'versions', version_id, NULL, record_seq, valid_from, missing_since, NULL, NULL
    FROM disposition_versions_history
    UNION ALL
    SELECT 'members', user_id, NULL, record_seq, valid_from, missing_since, NULL, NULL FROM members_history
)
FROM versions WHERE hash(id) IN (SELECT hash(id) FROM versions WHERE valid_from > getvariable('after'));

CREATE OR REPLACE TEMP TABLE steps AS
WITH compared AS (
    SELECT *, missing_since IS NOT NULL AS missing, lag(missing_since IS NOT NULL) OVER life AS was_missing,
        lag(CASE WHEN finished THEN coalesce(attempt, 0) END IGNORE NULLS) OVER life AS earlier_attempt
    FROM touched
    WINDOW life AS (PARTITION BY thing, id, within ORDER BY record_seq)
)
SELECT thing, id, within, valid_from AS snapshot, record_seq, unnest(list_filter([
    CASE WHEN was_missing AND NOT missing THEN 'returned' END,
    CASE
        WHEN missing THEN 'missing'
        WHEN was_missing IS NULL THEN 'new'
        WHEN finished AND earlier_attempt IS NULL THEN 'finished'
        WHEN finished AND (attempt <> earlier_attempt OR record_seq IN (FROM rewritten)) THEN 'replaced'
        -- Bland's row carries its latest corrections, so each of those changes it.
        WHEN NOT was_missing AND thing <> 'test_rows' THEN 'changed'
    END
], lambda step: step IS NOT NULL)) AS change
FROM compared
WHERE valid_from > getvariable('after');
