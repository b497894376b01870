SELECT thing, change, count(*) AS count FROM (SELECT DISTINCT thing, change, id, within FROM steps) GROUP BY ALL
UNION ALL
SELECT 'snapshots', status, count(*) FROM snapshots WHERE snapshot > $after GROUP BY ALL
UNION ALL
SELECT 'calls', 'new', count(*) FROM calls WHERE snapshot > $after
UNION ALL
SELECT 'revisions', CASE WHEN erased THEN 'erased' ELSE 'uncaptured' END, count(*)
FROM audit_trail WHERE snapshot > $after AND NOT captured GROUP BY ALL
UNION ALL
SELECT 'gaps', 'opened', count(*) FROM gaps WHERE snapshot > $after
UNION ALL
SELECT 'gaps', 'closed', count(*) FROM gaps WHERE closed_snapshot > $after
UNION ALL
SELECT 'calls', CASE WHEN after_snapshot < $until THEN 'erased' ELSE 'erased_later' END, count(*)
FROM erasures WHERE after_snapshot >= $after GROUP BY ALL
UNION ALL
SELECT 'calls', CASE WHEN after_snapshot < $until THEN 'expired' ELSE 'expired_later' END, sum(expired_calls)::BIGINT
FROM expiries WHERE after_snapshot >= $after GROUP BY ALL
