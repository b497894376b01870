FROM compared_answers JOIN compared_values USING (value_id)
WHERE outcome = $outcome AND reason IS NULL
ORDER BY position, call_id
LIMIT $limit
