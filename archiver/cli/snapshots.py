import click

from archiver.cli.context import Locations, chosen_format, format_option, json_option, pass_locations
from archiver.cli.printing import say, show_rows
from archiver.queries.archive import open_archive

_SHOWN_BY_DEFAULT = 50


@click.command("snapshots")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Only the newest N.  [default: 50 in a table]")
@format_option
@json_option
@pass_locations
def command(locations: Locations, last: int | None, row_format: str, as_json: bool) -> None:
    """List the snapshots, oldest first."""
    row_format, columns = chosen_format(row_format, as_json), "*"
    with open_archive(locations.archive()) as archive:
        if row_format == "table":
            columns = """snapshot, finished_at AS finished, status, new_records AS new, changed_records AS changed,
                missing_records AS missing, problems"""
            if not last and archive.snapshot > _SHOWN_BY_DEFAULT:
                last = _SHOWN_BY_DEFAULT
                say(f"The newest {last} of {archive.snapshot:,}; --last shows more.")
        after = max(0, archive.snapshot - last) if last else 0
        show_rows(
            archive.sql(f"SELECT {columns} FROM snapshots WHERE snapshot > {after} ORDER BY snapshot"), row_format
        )
