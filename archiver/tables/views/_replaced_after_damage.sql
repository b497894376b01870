(
    -- A record names the one that it replaces, unless that one lay in a damaged file at the time.
    WITH versions AS ($versions)
    SELECT record_seq, min(snapshot) AS snapshot
    FROM (
        SELECT record_seq, snapshot FROM $named
        UNION ALL
        SELECT earlier.record_seq, later.snapshot
        FROM versions AS earlier
        JOIN versions AS later ON later.identity = earlier.identity AND later.record_seq > earlier.record_seq
        WHERE $is_unread
    )
    GROUP BY record_seq
)
