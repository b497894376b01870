-- For each agent, stretches that cover all of time without overlapping; and then what is known to be lacking.
-- A *look* at an agent is a snapshot that captured it completely, or found that Bland does not list it. It is dated
-- by when the capture began. docs/audit.md gives the rules, and tests/verification/coverage_model.py repeats them.
WITH taken AS (
    SELECT snapshot, started_at AS moment,
        status = 'failed' OR contains(coalesce(problems, ''), 'continued') AS saw_nothing,
        hash(saw_nothing, watched_agents, unfinished_agents, only_dispositions, calls_since) AS setup
    FROM $snapshots
), steps_back AS (
    SELECT snapshot, moment, lag(moment) OVER (ORDER BY snapshot) AS before FROM taken QUALIFY moment < before
), ran_ahead AS (
    -- Where the clock stepped back, the snapshots on the two sides contradict each other. The fewer are left out.
    SELECT step.snapshot, step.moment FROM steps_back AS step, taken
    GROUP BY ALL
    HAVING count(*) FILTER (taken.snapshot < step.snapshot AND taken.moment > step.moment)
        < count(*) FILTER (taken.snapshot >= step.snapshot AND taken.moment < step.before)
), in_order AS (
    SELECT * FROM taken ANTI JOIN ran_ahead ON taken.snapshot < ran_ahead.snapshot AND taken.moment > ran_ahead.moment
    QUALIFY moment = max(moment) OVER (ORDER BY snapshot)
), spaced AS (
    SELECT *, epoch_us(moment) - epoch_us(lag(moment) OVER by_number) AS wait,
        setup = lag(setup) OVER by_number AND snapshot = lag(snapshot) OVER by_number + 1 AS is_like_the_last
    FROM in_order WINDOW by_number AS (ORDER BY snapshot)
), pace AS (
    -- Without the upper bound, two snapshots a year apart would make a year the usual wait, and no outage.
    SELECT min(moment) AS began, quantile_disc(wait, 0.5) FILTER (wait > 0) AS usual,
        least(greatest(3 * usual, 3600e6), 3 * 86400e6)::BIGINT AS patience
    FROM spaced
), listings AS (
    SELECT agent_id, snapshot, arg_max(missing_since IS NULL, record_seq) AS listed FROM $agents
    GROUP BY agent_id, snapshot
    QUALIFY listed IS DISTINCT FROM lag(listed) OVER (PARTITION BY agent_id ORDER BY snapshot)
), series AS (
    -- Snapshots that are alike and evenly spaced are taken together, so that the rest costs little.
    SELECT min(snapshot) AS snapshot, min(moment) AS first_at, max(moment) AS last_at, count(*) AS size,
        max(wait) FILTER (NOT is_first) AS longest, any_value(saw_nothing) AS saw_nothing
    FROM (
        SELECT *, sum(is_first::INT) OVER (ORDER BY snapshot) AS number
        FROM (
            SELECT spaced.*, wait IS NULL OR wait > patience OR NOT is_like_the_last
                OR snapshot IN (SELECT snapshot FROM listings) AS is_first
            FROM spaced, pace
        )
    )
    GROUP BY number
), everyone AS (
    -- Until an agent is known, one with no id stands for them all.
    SELECT agent_id, left(sha256(agent_id), 12) AS digest
    FROM (SELECT DISTINCT agent_id FROM listings UNION ALL SELECT NULL WHERE NOT EXISTS (FROM listings))
), states AS (
    SELECT everyone.agent_id, series.*, string_split(only_dispositions, ' ') AS only_dispositions, calls_since, CASE
        WHEN saw_nothing THEN 'missed'
        WHEN contains(unfinished_agents, digest) THEN 'missed'
        WHEN contains(watched_agents, digest) THEN 'watched'
        WHEN listed THEN 'out of scope'
        ELSE 'not in Bland'
    END AS state
    FROM series
    JOIN $snapshots USING (snapshot)
    CROSS JOIN everyone
    ASOF LEFT JOIN listings ON listings.agent_id = everyone.agent_id AND series.snapshot >= listings.snapshot
), counted AS (
    SELECT *, state IN ('watched', 'not in Bland') AS is_look,
        sum((state = 'out of scope')::INT) OVER (PARTITION BY agent_id ORDER BY snapshot) AS times_left_out
    FROM states
), looks AS (
    SELECT counted.*, coalesce(lag(last_at) OVER by_number, began) AS since,
        epoch_us(first_at) - epoch_us(since) AS wait, wait > patience AS was_outage,
        times_left_out > lag(times_left_out, 1, 0) OVER by_number AS was_left_out,
        lag(only_dispositions) OVER by_number AS dispositions_before, lag(calls_since) OVER by_number AS calls_before
    FROM counted, pace WHERE is_look
    WINDOW by_number AS (PARTITION BY agent_id ORDER BY snapshot)
), pieces AS (
    -- The time that leads up to a series of looks, in the narrower of the two scopes; and then the series itself.
    SELECT agent_id, 2 * snapshot AS position, since AS not_before, first_at AS not_after, 0 AS size, wait AS longest,
        CASE WHEN was_left_out THEN 'out of scope' WHEN was_outage THEN 'outage' ELSE state END AS state,
        CASE WHEN only_dispositions IS NULL OR dispositions_before IS NULL
            THEN coalesce(only_dispositions, dispositions_before)
            ELSE list_sort(list_intersect(only_dispositions, dispositions_before))
        END AS only_dispositions,
        greatest(calls_since, calls_before) AS calls_since
    FROM looks WHERE since < first_at
    UNION ALL
    SELECT agent_id, 2 * snapshot + 1, first_at, last_at, size, longest, state, only_dispositions, calls_since FROM looks
), stretches AS (
    SELECT agent_id, state, scope, min(not_before) AS not_before, max(not_after) AS not_after, sum(size) AS size,
        max(longest) AS longest
    FROM (
        SELECT *, sum(is_first::INT) OVER (PARTITION BY agent_id ORDER BY position) AS number
        FROM (
            SELECT *, CASE WHEN state = 'watched' THEN {'only': only_dispositions, 'since': calls_since} END AS scope,
                (state, scope) IS DISTINCT FROM lag((state, scope)) OVER (PARTITION BY agent_id ORDER BY position)
                    AS is_first
            FROM pieces
        )
    )
    GROUP BY agent_id, number, state, scope
), endings AS (
    SELECT agent_id, max(last_at) FILTER (is_look) AS last_look, arg_max(state, snapshot) AS last_state,
        max(times_left_out) > coalesce(max(times_left_out) FILTER (is_look), 0) AS is_left_out
    FROM counted GROUP BY agent_id
), known_dispositions AS (
    SELECT agent_id, list(DISTINCT disposition_id) AS ids FROM $dispositions GROUP BY agent_id
), findings AS (
    SELECT agent_id, 'not covered' AS kind, 'before the first snapshot' AS reason, NULL::TIMESTAMPTZ AS not_before,
        began AS not_after
    FROM everyone, pace
    UNION ALL BY NAME
    SELECT agent_id, not_before, not_after,
        CASE WHEN state IN ('watched', 'outage') THEN state ELSE 'not covered' END AS kind,
        CASE
            WHEN state = 'outage' THEN 'no complete snapshot'
            WHEN state <> 'watched' THEN state
            WHEN scope.only IS NOT NULL OR scope.since IS NOT NULL THEN 'narrowed scope'
        END AS reason,
        CASE WHEN state = 'watched' THEN size END AS amount,
        CASE WHEN state = 'watched' THEN longest / 1e6 END AS longest_wait,
        CASE WHEN scope.only IS NOT NULL THEN
            list_sort([id FOR id IN coalesce(ids, []) IF list_contains(scope.only, left(sha256(id), 12))])
        END AS only_dispositions,
        scope.since AS calls_since
    FROM stretches LEFT JOIN known_dispositions USING (agent_id)
    UNION ALL BY NAME
    SELECT agent_id, 'not covered' AS kind, coalesce(last_look, began) AS not_before,
        CASE
            WHEN is_left_out THEN 'out of scope'
            WHEN last_state = 'missed' THEN 'after the last complete snapshot'
            ELSE 'after the last snapshot'
        END AS reason,
        CASE WHEN NOT is_left_out THEN coalesce(last_look, began) + to_microseconds(patience) END AS overdue_at
    FROM endings, pace
    UNION ALL BY NAME
    SELECT agent_id, disposition_id, 'gap' AS kind, kind AS reason, count(*) AS amount
    FROM gaps WHERE is_open GROUP BY agent_id, disposition_id, gaps.kind
    UNION ALL BY NAME
    SELECT agent_id, disposition_id, 'uncaptured revisions' AS kind, count(*) AS amount,
        CASE WHEN year(not_before) BETWEEN 1970 AND 9999 THEN not_before END AS not_before,
        CASE WHEN year(not_after) BETWEEN 1970 AND 9999 THEN not_after END AS not_after
    FROM audit_trail WHERE NOT captured AND NOT erased GROUP BY ALL
    UNION ALL BY NAME
    SELECT 'backlog' AS kind, waiting.what AS reason, waiting.size AS amount
    FROM (SELECT unnest(backlog) AS waiting FROM $snapshots WHERE snapshot = (SELECT max(snapshot) FROM taken))
    UNION ALL BY NAME
    -- Nothing is kept of an erased call's agent or time, so it may have been anyone's, at any time before.
    SELECT 'erasure' AS kind, max(erased_at) AS not_after, count(*) AS amount
    FROM $erasures WHERE len(record_hashes) > 0 GROUP BY after_snapshot
    UNION ALL BY NAME
    SELECT 'erasure' AS kind, 'kept out' AS reason, count(DISTINCT call_digest) AS amount
    FROM (SELECT call_digest FROM $erasures GROUP BY call_digest HAVING max(len(record_hashes)) = 0) HAVING amount > 0
    UNION ALL BY NAME
    SELECT 'erasure' AS kind, 'reviewers' AS reason, count(DISTINCT user_id) AS amount
    FROM $member_erasures HAVING amount > 0
    UNION ALL BY NAME
    SELECT 'expiry' AS kind, cutoff AS not_after, calls AS amount FROM $expiries WHERE calls > 0
)
SELECT agent_id, a.name AS agent_name, kind, reason, not_before, not_after, amount::BIGINT AS amount,
    CASE WHEN kind = 'watched' THEN usual / 1e6 END AS usual_wait, longest_wait, only_dispositions, calls_since,
    overdue_at, disposition_id
FROM findings
LEFT JOIN (SELECT agent_id, arg_max(name, record_seq) AS name FROM $agents GROUP BY agent_id) AS a USING (agent_id)
CROSS JOIN pace
