SELECT body ->> 'user_id' AS user_id, body ->> 'first_name' AS first_name, body ->> 'last_name' AS last_name,
    body ->> 'member_email' AS member_email, stamp.*
FROM source
