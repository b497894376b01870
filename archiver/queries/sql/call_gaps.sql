-- The call's own, and the wider ones that are still open and may hide something of it.
SELECT observed_at AS time, * FROM gaps
WHERE call_id = $call OR (
    call_id IS NULL AND is_open
    AND coalesce(list_contains($owners::TEXT[], coalesce(test_run_id, disposition_id, agent_id)), true)
)
ORDER BY record_seq
