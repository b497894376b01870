SELECT *, (SELECT any_value(key) FROM dispositions AS d WHERE d.disposition_id = shown.disposition_id) AS disposition_key,
    (SELECT count(*) FROM changed_values WHERE source = $source) AS total
FROM (FROM changed_values WHERE source = $source ORDER BY record_seq, value_key, value_id LIMIT $limit) AS shown
ORDER BY record_seq, value_key, value_id
