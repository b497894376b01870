FROM audit_trail WHERE call_id = $call ORDER BY test_run_id, value_id, revision
