import shlex
from pathlib import Path

import click

from archiver.cli.printing import say, show, show_rows
from archiver.demo.story import SAMPLE, run_demo
from archiver.queries.archive import open_archive


@click.command("demo")
@click.argument("directory", metavar="[DIR]", default="archiver-demo", type=click.Path(file_okay=False, path_type=Path))
def command(directory: Path) -> None:
    """Run the whole job against a simulated Bland API.

    It needs no key and no network, and leaves a real archive and its exports
    in DIR (by default archiver-demo).
    """
    say("Everything here is simulated: the organization, its calls and its reviewers.\n")
    demo = run_demo(directory, say)
    with open_archive(demo.archive) as archive:
        show("\nOne answer, corrected three times between two snapshots:\n")
        trail = """
            SELECT revision AS rev, previous_value AS was, new_value AS now, created_by_name AS reviewer, explanation
            FROM audit_trail WHERE call_id = ? AND value_key = 'booked' ORDER BY revision
        """
        show_rows(archive.sql(trail, [demo.disputed_call]), "table")
        show("\nProduction results that Bland no longer shows, replaced by the backfill:\n")
        replaced = """
            SELECT call_id, value_key, old_value, new_value FROM production_changes
            WHERE value_key = 'booked' AND old_state = 'produced' ORDER BY call_id LIMIT 3
        """
        show_rows(archive.sql(replaced), "table")
    show(f"\nExports in {directory / 'exports'}: {', '.join(demo.exports)}")
    show(f"sample-bundle has {SAMPLE.sample} production results, drawn by a seed and redacted.\n\nTry next:\n")
    for line in (
        f"cd {shlex.quote(str(directory))}",
        f"archiver history {demo.disputed_call}",
        "archiver diff 2 4",
        'archiver sql "SELECT value_key, corrected_cells, rate_high FROM correction_rates"',
        "archiver status",
        "archiver verify",
        "archiver verify exports/sample-bundle --signers keys/allowed_signers",
    ):
        show(f"  {line}")
