-- Whether two answers differ. 1 and 1.0 are one number; whole numbers are compared digit for digit.
CREATE MACRO answers_differ(state_a, value_a, state_b, value_b) AS
    state_a IS DISTINCT FROM state_b OR (
        value_a::TEXT IS DISTINCT FROM value_b::TEXT
        AND NOT coalesce(
            regexp_matches(value_a::TEXT || value_b::TEXT, '[.eE]')
            AND TRY_CAST(value_a::TEXT AS DOUBLE) = TRY_CAST(value_b::TEXT AS DOUBLE), false
        )
    );
