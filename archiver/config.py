"""archive.toml."""

import os
import re
import tomllib
import unicodedata
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from archiver.errors import UsageError, nearest_hint
from archiver.paths import with_home
from archiver.text_files import read_text
from archiver.times import parse_duration, parse_time

DEFAULT_TEXT_PATH = Path(__file__).with_name("default.toml")
_MOST_BYTES = 1 << 20
Names = Annotated[list[str], Meta(min_length=1)]
Text = Annotated[str, Meta(min_length=1)]


class BlandSettings(Struct, frozen=True):
    base_url: str = "https://api.bland.ai"
    concurrency: Annotated[int, Meta(ge=1, le=64)] = 8
    timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 25
    requests_per_minute: Annotated[float, Meta(ge=1)] | None = None


class CaptureSettings(Struct, frozen=True):
    agents: Names | None = None
    dispositions: Names | None = None
    calls_since: datetime | None = None
    reread_days: Annotated[float, Meta(ge=1, le=400)] = 30
    recheck_requests: Annotated[int, Meta(ge=1)] = 200


class ScheduledExport(Struct, frozen=True):
    exporter: str
    output: Text
    name: Text | None = None
    incremental: bool = False
    table: str | None = None
    query: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    agents: Names | None = None
    dispositions: Names | None = None
    calls: Names | None = None
    call_ids: Text | None = None
    sample: int | None = None
    seed: Text | None = None
    redact: Names | Text | None = None
    options: dict[str, Any] = {}


class RetentionSettings(Struct, frozen=True):
    keep: Text | None = None


class _TimestampSection(Struct, frozen=True):
    url: Text
    certificates: Text
    every: timedelta = timedelta(days=1)


class _File(Struct, frozen=True):
    archive: Text = "archive"
    signing_key: Text = "keys/signing_key"
    signers: Text = "keys/allowed_signers"
    bland: BlandSettings = BlandSettings()
    capture: CaptureSettings = CaptureSettings()
    retention: RetentionSettings = RetentionSettings()
    timestamps: _TimestampSection | None = None
    export: list[ScheduledExport] = []


_SECTIONS: dict[str, type[Struct]] = {
    "": _File,
    "bland": BlandSettings,
    "capture": CaptureSettings,
    "retention": RetentionSettings,
    "timestamps": _TimestampSection,
    "export": ScheduledExport,
}
_READ_FROM_TEXT = {"calls_since": parse_time, "since": parse_time, "until": parse_time, "every": parse_duration}
_TYPES_IN_WORDS = {
    "str": "text in quotes",
    "int": "a whole number, without quotes",
    "float": "a number, without quotes",
    "bool": "true or false, without quotes",
    "array": "a list in square brackets",
    "object": "a table, such as { name = 1 }",
}
_BOUNDS_IN_WORDS = {">=": "at least", ">": "more than", "<=": "at most"}


class TimestampSettings(Struct, frozen=True):
    url: str
    certificates: Path
    every: timedelta


class Config(Struct, frozen=True):
    path: Path
    archive: Path
    signing_key: Path
    signers: Path
    bland: BlandSettings
    capture: CaptureSettings
    exports: list[ScheduledExport]
    retention: RetentionSettings = RetentionSettings()
    timestamps: TimestampSettings | None = None


def load_config(path: Path) -> Config:
    path = path.absolute()
    if not path.exists():
        raise UsageError(
            f"There is no config at {path}. Go to its folder, or name it: `archiver --config FILE COMMAND`. "
            "To start a new archive, run `archiver init`."
        )
    try:
        raw = tomllib.loads(read_text(path, _MOST_BYTES))
        settings = msgspec.convert(_checked(raw, "", path), _File)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. {_syntax_hint(error)}") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply. Check that it is the right file.") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {_in_plain_words(error)}") from None
    archive, signing_key, signers = (
        beside(path, name) for name in (settings.archive, settings.signing_key, settings.signers)
    )
    for trusted in (signing_key, signers):
        _refuse_inside(archive, trusted, path)
    bland = settings.bland
    if url := os.environ.get("BLAND_BASE_URL", "").strip():
        bland = msgspec.structs.replace(bland, base_url=url)
    timestamps = None
    if section := settings.timestamps:
        certificates = beside(path, section.certificates)
        _refuse_inside(archive, certificates, path)
        timestamps = TimestampSettings(section.url, certificates, section.every)
    return Config(
        path, archive, signing_key, signers, bland, settings.capture, settings.export, settings.retention, timestamps
    )


def beside(config_path: Path, name: str) -> Path:
    """A path as the config file gives it. A relative one starts from that file's folder."""
    try:
        return config_path.parent / with_home(name)
    except UsageError as error:
        raise UsageError(f"{config_path}: {error}") from None


def _refuse_inside(archive: Path, trusted: Path, config_path: Path) -> None:
    if trusted.resolve().is_relative_to(archive.resolve()):
        raise UsageError(f"{config_path}: {trusted} lies inside the archive, which it has to vouch for. Move it out.")


def _checked(table: Any, section: str, path: Path) -> Any:
    """Refuse unknown keys by name, and read dates and times in any of TOML's forms or as text."""
    if isinstance(table, list):
        return [_checked(item, section, path) for item in table]
    if not isinstance(table, dict):
        return table
    checked = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        shown = f"{section}.{written}".lstrip(".")
        if key not in _SECTIONS[section].__struct_fields__:
            raise UsageError(f"{path}: unknown setting `{shown}`. {_hint(key, section)}")
        if key in checked:
            raise UsageError(f"{path}: `{shown}` is set twice. Remove one.")
        if not section and key in _SECTIONS:
            if not isinstance(value, list if key == "export" else dict):
                raise UsageError(
                    f"{path}: `{shown}` is not written as its section must be. Write it as {_header(key)}."
                )
            value = _checked(value, key, path)
        elif key in _READ_FROM_TEXT:
            try:
                value = _READ_FROM_TEXT[key](str(value))
            except UsageError as error:
                raise UsageError(f"{path}: `{shown}`: {error}") from None
        checked[key] = value
    return checked


def _hint(key: str, section: str) -> str:
    if re.search("api.?key", key):
        return "The API key goes in the environment, as BLAND_API_KEY."
    for other, fields in _SECTIONS.items():
        if key in fields.__struct_fields__ and not (section == other == "export"):
            return f"It belongs under {_header(other)}." if other else "It belongs at the top, before any section."
    known = _SECTIONS[section].__struct_fields__
    return nearest_hint(key, known, f"Known here: {', '.join(known)}.")


def _header(section: str) -> str:
    return "[[export]]" if section == "export" else f"[{section}]"


def _syntax_hint(error: tomllib.TOMLDecodeError) -> str:
    """Mail and word processors put in characters that look right."""
    character = error.doc[error.pos : error.pos + 1]
    if not character.isascii() and (name := unicodedata.name(character, "")):
        return f"The character there is a {name.lower()}. Type that line again in a plain text editor."
    return "Correct that line. Text goes in straight quotes."


def _in_plain_words(error: msgspec.ValidationError) -> str:
    """msgspec speaks of Python's and JSON's types, and counts from 0."""
    fault, _, place = str(error).removesuffix("`").partition(" - at `$.")
    setting = f"`{place}`"
    if export := re.fullmatch(r"export\[(\d+)\]\.?(.*)", place):
        section = f"[[export]] number {int(export[1]) + 1}"
        setting = f"`{export[2]}` in {section}" if export[2] else section
    if missing := re.fullmatch(r"Object missing required field (`\w+`)", fault):
        return f"{setting} lacks {missing[1]}. Add it."
    if fault.endswith("of length >= 1"):
        return f"{setting} is empty. Fill it in, or remove it."
    if bound := re.fullmatch(r"Expected `\w+` (>=|>|<=) (\d+)(?:\.0)?", fault):
        return f"{setting} should be {_BOUNDS_IN_WORDS[bound[1]]} {bound[2]}."
    if expected := re.match(r"Expected `([\w |]+)`, got", fault):
        kinds = [_TYPES_IN_WORDS.get(kind, kind) for kind in expected[1].split(" | ") if kind != "null"]
        return f"{setting} should be {' or '.join(kinds)}."
    return f"{setting} is wrong ({fault}). Correct it."
