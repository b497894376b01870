SELECT context ->> 'test_run_id' AS test_run_id, (body ->> 'rows')::BIGINT AS row_total, stamp.*
FROM source
