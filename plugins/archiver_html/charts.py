"""Corrections over time, and correction rates with their intervals."""

from datetime import datetime, timedelta
from itertools import groupby
from math import ceil
from typing import Any, NamedTuple

from archiver import plural
from archiver_html.drawing import axis, percent, svg, ticks
from archiver_html.markup import Html, day, join, left_out, tag, time
from archiver_html.scope import Scope


class _Unit(NamedTuple):
    days: float
    label_length: int


_UNITS = {
    "minute": _Unit(1 / 1440, 16),
    "hour": _Unit(1 / 24, 16),
    "day": _Unit(1, 10),
    "week": _Unit(7, 10),
    "month": _Unit(31, 7),
    "year": _Unit(366, 4),
}
_MOST_BARS = 62
_MOST_LABELS = 6
_MOST_DEFINITIONS = 40
_ROUND_NUMBERS = [digit * 10**power for power in range(12) for digit in (1, 2, 5)]


def over_time(scope: Scope) -> Html:
    totals = scope.totals
    undated = scope.count("shown_trail WHERE created_at IS NULL")
    note = tag("p.note", f"Not drawn: {plural(undated, 'correction')} of unknown time.") if undated else None
    if not totals.first or not totals.last:
        return note or tag("p.none", "There are no corrections to draw.")
    days = (totals.last - totals.first) / timedelta(days=1)
    unit = next((name for name, unit in _UNITS.items() if days <= unit.days * _MOST_BARS), "year")
    bars = scope.fetch(f"""
        WITH counted AS (
            SELECT date_trunc('{unit}', created_at) AS start, count(*) AS total,
                count(*) FILTER (revision = 1) AS firsts
            FROM shown_trail WHERE created_at IS NOT NULL GROUP BY ALL
        )
        SELECT start, coalesce(total, 0), coalesce(firsts, 0)
        FROM (SELECT unnest(generate_series(min(start), max(start), INTERVAL 1 {unit})) AS start FROM counted)
        LEFT JOIN counted USING (start) ORDER BY start
    """)
    highest = max(total for _, total, _ in bars)
    levels = ticks(highest, _ROUND_NUMBERS)
    shapes = []
    for level in levels:
        y = percent(1 - level / levels[-1])
        shapes += [tag("line.grid", x1=0, x2="100%", y1=y, y2=y), tag("text.level", f"{level:,}", x=-8, y=y, dy=4)]
    width, labelled = min(0.8 / len(bars), 0.1), ceil(len(bars) / _MOST_LABELS)
    for place, (start, total, firsts) in enumerate(bars):
        middle, name = (place + 0.5) / len(bars), time(start)[: _UNITS[unit].label_length]
        across = {"x": percent(middle - width / 2), "width": percent(width)}
        stack = (
            tag(f"rect.{kind}", y=percent(1 - top / levels[-1]), height=percent(size / levels[-1]), **across)
            for kind, top, size in (("first", firsts, firsts), ("later", total, total - firsts))
            if size
        )
        if total:
            shapes.append(tag("g", tag("title", f"The {unit} from {name}: {plural(total, 'correction')}"), stack))
        if place % labelled == 0:
            spare = ".spare" if place // labelled % 3 else ""  # Dropped on a narrow screen.
            shapes.append(tag("line.tick", x1=percent(middle), x2=percent(middle), y1="100%", y2="104%"))
            edge = ".last" if middle > 0.92 else ""  # Centred, it would hang over the margin.
            shapes.append(tag(f"text{spare}{edge}", name, x=percent(middle), y="100%", dy=20))
    title = f"Corrections per {unit}"
    caption = tag(
        "figcaption",
        tag("strong", title),
        tag("span.key.first", "First correction of an answer"),
        tag("span.key.later", "Corrected again"),
    )
    description = f"{title} from {day(totals.first)} to {day(totals.last)}, at most {highest:,}"
    return join(tag("figure", caption, tag("div.plot", svg("bars", description, shapes))), note)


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
        _rate_table(name, tested, definition, [row[4:] for row in values], levels)
        for (_, name, tested, definition), values in groupby(rows, key=lambda row: row[:4])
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


def _rate_table(
    name: str, tested: datetime | None, definition: str | None, values: list[Any], levels: list[int]
) -> Html:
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
