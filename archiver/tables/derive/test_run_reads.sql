SELECT context ->> 'test_run_id' AS test_run_id, (body ->> 'rows')::BIGINT AS row_total,
    (body ->> 'kept_out_rows')::BIGINT AS kept_out_rows, (body ->> 'kept_out_revisions')::BIGINT AS kept_out_revisions,
    stamp.*
FROM source
