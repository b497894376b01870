(
    SELECT r.*, c.call_created_at, r.value ->> '$$' AS value_text
    FROM $production_results AS r
    LEFT JOIN $call_times AS c USING (call_id)
)
