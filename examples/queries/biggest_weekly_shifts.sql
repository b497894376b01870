-- What is drifting? Answers whose share moved from one week to the next, within one version.
-- `z` weighs a move against the number of calls: many weeks and answers will reach 2 by chance, and few 4.
WITH weeks AS (
    SELECT DISTINCT agent_id, disposition_id, version_number, value_id, value_key, week, total_calls FROM value_trends
), answers AS (
    SELECT DISTINCT disposition_id, value_id, coalesce(value_text, state) AS answer FROM value_trends
), counted AS (
    -- An answer that nobody got in a week has no row, and its share is 0.
    SELECT w.*, a.answer, coalesce(sum(t.calls), 0) AS calls
    FROM weeks AS w
    JOIN answers AS a USING (disposition_id, value_id)
    LEFT JOIN value_trends AS t
        ON (t.agent_id, t.version_number, t.value_id, t.week, t.disposition_id, coalesce(t.value_text, t.state))
        = (w.agent_id, w.version_number, w.value_id, w.week, w.disposition_id, a.answer)
    GROUP BY ALL
), moves AS (
    SELECT now.*, was.calls AS calls_before, was.total_calls AS total_before,
        now.calls / now.total_calls - was.calls / was.total_calls AS move,
        (now.calls + was.calls) / (now.total_calls + was.total_calls) AS pooled
    FROM counted AS now
    JOIN counted AS was USING (agent_id, disposition_id, version_number, value_id, answer)
    WHERE was.week = now.week - 7
)
SELECT week, left(agent_id, 8) AS agent, version_number, value_key, answer, calls_before, total_before, calls, total_calls,
    round(100 * move, 1) AS points, round(move / sqrt(pooled * (1 - pooled) * (1 / total_calls + 1 / total_before)), 1) AS z
FROM moves
WHERE move <> 0
ORDER BY abs(z) DESC, week, agent, version_number, value_key, answer
