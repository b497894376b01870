"""Corrections over time, and correction rates with their intervals."""

from datetime import timedelta
from itertools import groupby
from typing import Any

from archiver_html.drawing import TimeScale, axis, percent, svg, ticks
from archiver_html.markup import Html, count, day, join, left_out, tag, time
from archiver_html.scope import Scope

_MOST_BARS = 62
_MOST_DEFINITIONS = 40
_DAYS_IN = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 31, "quarter": 92}
_ROUND_NUMBERS = [digit * 10**power for power in range(12) for digit in (1, 2, 5)]


def over_time(scope: Scope) -> Html:
    totals = scope.totals
    undated = scope.count("shown_trail WHERE created_at IS NULL")
    note = tag("p.note", f"Not drawn: {count(undated, 'correction')} of unknown time.") if undated else None
    if not totals.first or not totals.last:
        return note or tag("p.none", "There are no corrections to draw.")
    days = (totals.last - totals.first) / timedelta(days=1)
    unit = next((unit for unit, length in _DAYS_IN.items() if days <= length * _MOST_BARS), "year")
    bars = scope.fetch(f"""
        SELECT date_trunc('{unit}', created_at) AS start, start + INTERVAL 1 {unit}, count(*),
            count(*) FILTER (revision = 1)
        FROM shown_trail WHERE created_at IS NOT NULL GROUP BY ALL ORDER BY start
    """)
    scale = TimeScale(bars[0][0], bars[-1][1])
    levels = ticks(max(bar[2] for bar in bars), _ROUND_NUMBERS)
    shapes = []
    for level in levels:
        y = percent(1 - level / levels[-1])
        shapes += [tag("line.grid", x1=0, x2="100%", y1=y, y2=y), tag("text", f"{level:,}", x=-8, y=y, dy=4)]
    for start, end, total, firsts in bars:
        left, width = scale.share(start), scale.share(end) - scale.share(start)
        drawn = min(0.8 * width, 0.1)
        across = {"x": percent(left + (width - drawn) / 2), "width": percent(drawn)}
        stack = (
            tag(f"rect.{kind}", y=percent(1 - top / levels[-1]), height=percent(size / levels[-1]), **across)
            for kind, top, size in (("first", firsts, firsts), ("later", total, total - firsts))
            if size
        )
        name = time(start) if unit in ("minute", "hour") else day(start)
        shapes.append(tag("g", tag("title", f"The {unit} from {name}: {count(total, 'correction')}"), stack))
    title = f"Corrections per {unit}"
    caption = tag(
        "figcaption",
        tag("strong", title),
        tag("span.key.first", "First correction of an answer"),
        tag("span.key.later", "Corrected again"),
    )
    description = f"{title} from {day(totals.first)} to {day(totals.last)}, at most {max(bar[2] for bar in bars):,}"
    return join(tag("figure", caption, tag("div.plot", svg("bars", description, shapes), scale.axis())), note)


def rates(scope: Scope) -> Html:
    if scope.selection.calls:
        return tag("p.none", "Left out: a rate is worked out over many calls, and this report covers chosen ones.")
    rows = scope.fetch(f"""
        WITH defined AS (
            SELECT *, min(first_run_at) OVER (PARTITION BY agent_id, disposition_id, definition_hash) AS first_tested
            FROM shown_rates
        )
        SELECT dense_rank() OVER (ORDER BY first_tested DESC, r.agent_id, r.disposition_id, definition_hash) AS place,
            concat_ws(' · ', coalesce(a.name, r.agent_id), coalesce(d.name, r.disposition_id)), first_tested,
            definition_hash, coalesce(value_key, value_id) AS question, corrected_cells, eligible_cells,
            correction_rate, rate_low, rate_high
        FROM defined AS r
        LEFT JOIN agents AS a USING (agent_id)
        LEFT JOIN dispositions AS d ON d.agent_id = r.agent_id AND d.disposition_id = r.disposition_id
        QUALIFY place <= {_MOST_DEFINITIONS} ORDER BY place, correction_rate DESC, question, value_id
    """)
    if not rows:
        return tag("p.none", "There is no finished test run to work out a rate from.")
    levels = ticks(100 * max(row[-1] for row in rows), (1, 2, 5, 10, 20))
    tables = [
        _rate_table(*definition[1:], [row[4:] for row in values], levels)
        for definition, values in groupby(rows, key=lambda row: row[:4])
    ]
    covers = None
    if scope.by_period:
        covers = tag(
            "p.notice",
            "These rates are not limited to the report's period. They cover each definition that was tested or "
            f"corrected in it, and count all of its test runs and corrections up to snapshot {scope.archive.snapshot}.",
        )
    elif scope.by_subject:
        covers = tag("p.note", "These rates cover only the chosen agents and dispositions.")
    total = scope.count("(SELECT DISTINCT agent_id, disposition_id, definition_hash FROM shown_rates)")
    return join(covers, tables, left_out(len(tables), total))


def _rate_table(name: str, tested: Any, definition: str | None, values: list[Any], levels: list[int]) -> Html:
    about = f"Definition {(definition or 'unknown')[:12]}" + (f", first tested {day(tested)}" if tested else "")
    headings = [tag("th", text, scope="col") for text in ("Question", "Corrected", "Rate", "95% interval")]
    return tag(
        "table.rates",
        tag("caption", tag("strong", name), " ", tag("span", about)),
        tag("thead", tag("tr", headings, tag("td", axis(f"{level}%" for level in levels)))),
        tag("tbody", (_rate_row(levels, *value) for value in values)),
    )


def _rate_row(
    levels: list[int], question: str, corrected: int, eligible: int, rate: float, low: float, high: float
) -> Html:
    def at(share: float) -> str:
        return percent(100 * share / levels[-1])

    interval = f"{_rate(low)} to {_rate(high)}"
    plot = svg(
        "interval",
        f"{_rate(rate)}, in an interval of {interval}",
        (tag("line.grid", x1=at(level / 100), x2=at(level / 100), y1=0, y2="100%") for level in levels),
        tag("line.range", x1=at(low), x2=at(high), y1="50%", y2="50%"),
        tag("circle", cx=at(rate), cy="50%", r=5),
    )
    cells = (f"{corrected:,} of {eligible:,}", tag("b", _rate(rate)), interval, plot)
    return tag("tr", tag("th", question, scope="row"), (tag("td", cell) for cell in cells))


def _rate(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"
