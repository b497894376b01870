SELECT *, count(*) OVER () AS total FROM audit_trail WHERE snapshot > $after AND NOT erased
ORDER BY not_after, test_run_id, call_id, value_id, revision LIMIT $limit
