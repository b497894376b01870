"""Plain Parquet, for Spark, pandas and warehouses."""

from functools import partial

import click

import archiver
lazy from archiver_parquet.earlier import is_earlier_export
lazy from archiver_parquet.writing import write_file, write_folder

_HELP = """Parquet for Spark, pandas and warehouses.

An output that ends in .parquet is one file. Any other is a folder, in which
the tables that grow with the number of calls are partitioned by month. An
earlier export in that folder is replaced whole.
"""


def export_parquet(export: archiver.Export) -> str:
    is_ours = partial(is_earlier_export, export)
    one_file = export.output == "-" or export.output.lower().endswith(".parquet")
    if not export.options["every_table"]:
        if one_file:
            with export.open() as stream:
                return archiver.plural(write_file(export, stream), "row")
        with export.staged_directory(is_ours) as folder:
            return archiver.plural(write_folder(export, folder), "row")
    if one_file:
        raise archiver.UsageError(
            "--all writes a folder of tables. Give --output a name that does not end in .parquet."
        )
    tables, left_out = export.of_every_table()
    with export.staged_directory(is_ours) as folder:
        count = sum(write_folder(table, folder / name) for name, table in tables.items())
    done = f"{archiver.plural(count, 'row')} in {archiver.plural(len(tables), 'table')}"
    return f"{done}. Left out, since the options cannot apply to them: {', '.join(left_out)}" if left_out else done


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    every_table = click.Option(["--all", "every_table"], is_flag=True, help="Write every table, each in a folder.")
    return [archiver.Exporter("parquet", _HELP, export_parquet, [every_table])]
