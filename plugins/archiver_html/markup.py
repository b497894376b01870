"""Building HTML in which text is escaped unless it was made here, and the page's ways of writing things."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from html import escape

from archiver import harmless, plural

MOST_LISTED = 200


class Html(str):
    """Markup that needs no more escaping."""


def visible(text: str) -> str:
    return harmless(text, keep="\n\t")


def join(*parts: str | Iterable[str] | None) -> Html:
    def escaped(part: str | Iterable[str]) -> str:
        if isinstance(part, Html):
            return part
        return escape(visible(part)) if isinstance(part, str) else join(*part)

    return Html("".join(escaped(part) for part in parts if part))


def tag(name: str, /, *children: str | Iterable[str] | None, **attributes: object) -> Html:
    """`name` may carry classes, as in "p.note". An underscore in an attribute's name is a hyphen."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    written = "".join(f' {key.replace("_", "-")}="{join(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{join(*children)}</{name}>")


def listing(headings: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> Html:
    """A table that says so when it holds fewer rows than there are."""
    body = (
        tag("tr", (tag("td", tag("div", cell), data_label=name) for name, cell in zip(headings, row, strict=True)))
        for row in rows
    )
    head = tag("thead", tag("tr", (tag("th", name, scope="col") for name in headings)))
    return join(tag("table.listing", head, tag("tbody", body)), left_out(len(rows), total))


def left_out(listed: int, total: int) -> Html | None:
    text = f"Only {listed:,} of {total:,} are listed here. Whoever keeps the archive can export them all."
    return tag("p.notice", text) if listed < total else None


def day(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def time(moment: datetime) -> str:
    return f"{day(moment)} {moment.astimezone(UTC):%H:%M:%S}"


def duration(span: timedelta) -> str:
    """In the two largest units, rounded down."""
    days, hours, minutes = span.days, span.seconds // 3600, span.seconds // 60 % 60
    units = [(days, "day"), (hours, "hour")] if days else [(hours, "hour"), (minutes, "minute")]
    return " ".join(plural(number, unit) for number, unit in units if number)
