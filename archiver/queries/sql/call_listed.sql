SELECT coalesce(created_at, observed_at) AS time, observed_at, snapshot FROM calls WHERE call_id = $call
