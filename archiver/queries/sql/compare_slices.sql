-- Files are in order of record_seq, so these bounds let a slice skip the row groups that it has no use for.
SELECT slice,
    min(a_seq) FILTER (NOT a_is_test) AS a_first, max(a_seq) FILTER (NOT a_is_test) AS a_last,
    min(b_seq) FILTER (NOT b_is_test) AS b_first, max(b_seq) FILTER (NOT b_is_test) AS b_last
FROM compared_calls
GROUP BY slice
ORDER BY slice
