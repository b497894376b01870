"""Which of Bland's fields are absent, of another type, or unknown."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from archiver.bland import table_fields
from archiver.doctor.findings import Finding, confirmed, contradicted, untested
from archiver.doctor.survey import Seen, Survey
from archiver.text import in_a_line

_MOST_NAMED = 20


class _Documented(msgspec.Struct):
    expected: list[str]
    optional: list[str] = []
    whole: bool = True
    typed: bool = True


async def check_fields(survey: Survey) -> Finding:
    text = Path(__file__).with_name("fields.toml").read_text(encoding="utf-8")
    kinds = msgspec.convert(tomllib.loads(text), dict[str, _Documented])
    samples = {kind: survey.found(kind) for kind in kinds}
    samples["result"] = [
        result for holder in samples["test_row"] + samples["production_run"] for result in holder.children("results")
    ]
    if not any(samples.values()):
        return untested("No object was read.")
    content = {text for objects in samples.values() for one in objects for text in _texts_in(one.fields)}
    absent, mistyped, unknown = [], [], []
    for kind, documented in kinds.items():
        objects = samples[kind]
        lacking = Counter(name for one in objects for name in documented.expected if name not in one.fields)
        absent += [f"{kind}.{name} ({count} of {len(objects)})" for name, count in lacking.items()]
        if documented.typed:
            mistyped += sorted({kind + place for one in objects if (place := _mistyped(kind, one))})
        if documented.whole:
            others = {name for one in objects for name in one.fields} - {*documented.expected, *documented.optional}
            unknown += sorted({f"{kind}.{_shown(name, content)}" for name in others})
    is_wrong = bool(absent or mistyped)
    lists = {
        "Absent": absent,
        "Of another type": mistyped,
        "Unknown, and kept in the records": unknown,
        "Not seen, so not tested": [kind for kind, objects in samples.items() if not objects],
    }
    said = [] if is_wrong else ["What was read has the fields that the tables need."]
    said += [f"{title}: {in_a_line(names, _MOST_NAMED)}." for title, names in lists.items() if names]
    return contradicted(" ".join(said)) if is_wrong else confirmed(" ".join(said))


def _mistyped(kind: str, one: Seen) -> str | None:
    """Where the fault is, such as `.summary.correctionCount`. The message itself could quote the value."""
    fault = table_fields.fault(kind, one.body)
    place = re.search(r" - at `\$([\w.\[\]]+)`$", fault or "")
    return place and re.sub(r"\[\d+\]", "[]", place[1])


def _shown(name: str, content: set[str]) -> str:
    """An object may be keyed by an id, or by a name that the user chose."""
    return name if re.fullmatch(r"[a-z][A-Za-z_]{0,39}", name) and name not in content else "[withheld]"


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)
