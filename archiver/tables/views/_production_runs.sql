(SELECT r.*, c.call_created_at FROM $production_runs AS r LEFT JOIN $call_times AS c USING (call_id))
