from typing import Any, BinaryIO

import click

from archiver.cli.context import Locations, at_option, pass_locations
from archiver.cli.printing import say
from archiver.cli.progress import showing_progress
from archiver.export.job import Exporter
from archiver.export.named_calls import calls_in
from archiver.export.plugins import Plugins, load_plugins
from archiver.export.run import run_export
from archiver.export.selection import Selection
from archiver.times import parse_time


def _command_for(exporter: Exporter) -> click.Command:
    @click.command(exporter.name, help=exporter.help)
    @click.option("--output", "-o", required=True, metavar="TARGET", help="Where to write; - is stdout.")
    @click.option("--table", metavar="NAME", help="The table to export.  [default: audit_trail]")
    @click.option("--query", metavar="SQL", help="Export the rows of a query instead.")
    @at_option
    @click.option("--since", metavar="TIME", help="Only rows created at or after this, by Bland's clock.")
    @click.option("--until", metavar="TIME", help="Only rows created before this.")
    @click.option("--agent", multiple=True, metavar="AGENT", help="An id or name. May be repeated.")
    @click.option("--disposition", multiple=True, metavar="NAME", help="An id, key or name. May be repeated.")
    @click.option("--call", multiple=True, metavar="ID", help="A call id. May be repeated.")
    @click.option(
        "--call-ids",
        type=click.File("rb"),
        multiple=True,
        metavar="FILE",
        help="A list or CSV of call ids; - is stdin.",
    )
    @click.option("--after-snapshot", type=int, metavar="N", help="Only rows captured or changed after snapshot N.")
    @click.option("--sample", type=int, metavar="N", help="Only N of those rows, drawn by --seed.")
    @click.option("--seed", metavar="TEXT", help="Any text, chosen by whoever is to trust the sample.")
    @click.option(
        "--redact", multiple=True, metavar="WHAT", help="Leave out free `text`, or the names of `reviewers`, or both."
    )
    @pass_locations
    def export(
        locations: Locations,
        /,
        output: str,
        table: str | None,
        query: str | None,
        at: str | None,
        since: str | None,
        until: str | None,
        agent: tuple[str, ...],
        disposition: tuple[str, ...],
        call: tuple[str, ...],
        call_ids: tuple[BinaryIO, ...],
        after_snapshot: int | None,
        sample: int | None,
        seed: str | None,
        redact: tuple[str, ...],
        **options: Any,
    ) -> None:
        selection = Selection(
            table=table,
            query=query,
            since=None if since is None else parse_time(since),
            until=None if until is None else parse_time(until),
            agents=agent,
            dispositions=disposition,
            calls=(*call, *(listed for file in call_ids for listed in calls_in(file))),
            calls_may_be_absent=bool(call_ids or after_snapshot),
            after_snapshot=after_snapshot,
            sample=sample,
            seed=seed,
            redact=redact,
        )
        with showing_progress():
            done = run_export(exporter, locations.archive(), locations.config_if_any(), output, selection, options, at)
        summary, *warnings = done.split("\n")
        for line in warnings if output == "-" else [summary, *warnings]:
            say(line)

    for option in export.params:
        if isinstance(option, click.Option) and option.name != "output":
            option.hidden = not exporter.selects_rows
    export.params += exporter.options
    return export


def _plugins(ctx: click.Context) -> Plugins:
    if __name__ not in ctx.meta:
        ctx.meta[__name__] = load_plugins()
    plugins: Plugins = ctx.meta[__name__]
    return plugins


class _Exporters(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_plugins(ctx).exporters)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return _command_for(_plugins(ctx).exporter(cmd_name))


@click.group("export", cls=_Exporters, options_metavar=None, subcommand_metavar="NAME --output TARGET [OPTIONS]")
def command() -> None:
    """Export the audit trail, a table or a query.

    `archiver export NAME --help` lists an exporter's options.
    """
