"""Which config and which archive a command works on."""

from pathlib import Path

import click
from msgspec.structs import replace

from archiver.config import Config, load_config
from archiver.errors import UsageError


class Locations:
    def __init__(self, config: Path | None, archive: Path | None) -> None:
        self.config_path = config or Path("archive.toml")
        self.given_archive = archive.resolve() if archive else None
        self._config_was_named = config is not None

    def config(self) -> Config:
        if config := self.config_if_any():
            return config
        raise UsageError("This command needs the archive's config, so --archive is not enough. Name it with --config.")

    def config_if_any(self) -> Config | None:
        """Beside --archive, a config that merely lies in this folder counts only if it is that archive's."""
        if not self.given_archive:
            return load_config(self.config_path)
        if self._config_was_named:
            return replace(load_config(self.config_path), archive=self.given_archive)
        try:
            config = load_config(self.config_path)
        except UsageError:
            return None
        return config if config.archive.resolve() == self.given_archive else None

    def archive(self) -> Path:
        return self.given_archive or self.config().archive


pass_locations = click.make_pass_decorator(Locations)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
at_option = click.option("--at", metavar="WHEN", help="A snapshot number, or a time in UTC.  [default: the newest]")
format_option = click.option(
    "--format",
    "row_format",
    type=click.Choice(["table", "csv", "json", "jsonl"], case_sensitive=False),
    default="table",
    show_default=True,
)


def chosen_format(row_format: str, as_json: bool) -> str:
    """For a command that has both `format_option` and `json_option`."""
    if as_json and row_format not in ("table", "json"):
        raise UsageError(f"Give either --json or --format {row_format}.")
    return "json" if as_json else row_format
