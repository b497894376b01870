import click

from archiver.cli.context import json_option
from archiver.cli.printing import say, show_json, show_table
from archiver.export.plugins import load_plugins


@click.command("plugins")
@json_option
def command(as_json: bool) -> None:
    """List the exporters and commands that plugins provide."""
    plugins = load_plugins()
    columns = ("name", "kind", "from", "about")
    rows = plugins.listing()
    if as_json:
        show_json({"plugins": [dict(zip(columns, row, strict=True)) for row in rows], "problems": plugins.problems})
        return
    show_table(columns, rows)
    for problem in plugins.problems:
        say(f"Warning: {problem}")
