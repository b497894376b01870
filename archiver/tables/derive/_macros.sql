-- Keys are sorted so that equal values are equal text, in any client.
CREATE MACRO sorted(value) AS
    CASE WHEN starts_with(value, '{') OR starts_with(value, '[') THEN json_normalize(value) ELSE value END::JSON;

-- from_json gives SQL NULL for both a JSON null and an absent key; only then is the body read again.
CREATE MACRO result_value(parsed, body, position) AS
    coalesce(sorted(parsed), json_extract(body, '$.results[' || (position - 1) || '].value'));
