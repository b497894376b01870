-- Whether two answers differ. 1 and 1.0 are one number; whole numbers are compared digit for digit.
CREATE MACRO answers_differ(state_a, value_a, state_b, value_b) AS CASE
    WHEN state_a IS DISTINCT FROM state_b THEN true
    WHEN value_a::TEXT IS NOT DISTINCT FROM value_b::TEXT THEN false
    -- Most answers are no numbers, and a cast that fails is slow.
    WHEN NOT contains('-0123456789', left(value_a::TEXT, 1)) THEN true
    WHEN NOT regexp_matches(value_a::TEXT || value_b::TEXT, '[.eE]') THEN true
    ELSE coalesce(TRY_CAST(value_a::TEXT AS DOUBLE) <> TRY_CAST(value_b::TEXT AS DOUBLE), true)
END;
