"""archive.toml."""

import os
import re
import tomllib
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from archiver.errors import UsageError, nearest_hint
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
        raise UsageError(f"There is no {path}. Run `archiver init`, or name a config with --config.")
    try:
        raw = tomllib.loads(read_text(path, _MOST_BYTES))
        settings = msgspec.convert(_checked(raw, "", path), _File)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply. Check that it is the right file.") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {str(error).replace('$.', '')}. Correct that setting.") from None
    archive, signing_key, signers = (
        path.parent / Path(name).expanduser() for name in (settings.archive, settings.signing_key, settings.signers)
    )
    for trusted in (signing_key, signers):
        _refuse_inside(archive, trusted, path)
    bland = settings.bland
    if url := os.environ.get("BLAND_BASE_URL", "").strip():
        bland = msgspec.structs.replace(bland, base_url=url)
    timestamps = None
    if section := settings.timestamps:
        certificates = path.parent / Path(section.certificates).expanduser()
        _refuse_inside(archive, certificates, path)
        timestamps = TimestampSettings(section.url, certificates, section.every)
    return Config(
        path, archive, signing_key, signers, bland, settings.capture, settings.export, settings.retention, timestamps
    )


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
            return f"It belongs under [{other}]." if other else "It belongs at the top, before any section."
    known = _SECTIONS[section].__struct_fields__
    return nearest_hint(key, known, f"Known here: {', '.join(known)}.")
