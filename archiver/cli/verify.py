from pathlib import Path

import click

from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import show_json, show_wrapped
from archiver.errors import CheckFailedError, UsageError
from archiver.export.plugins import load_plugins
from archiver.repository.keys import configured_signers
from archiver.store.signers import read_signers
from archiver.text_files import read_text
from archiver.verification.verify import verify_archive

_COLOURS = {"passed": "green", "failed": "red", "not checked": "yellow", "reported": "blue"}
_MOST_CHECKPOINT_BYTES = 64 << 20


@click.command("verify")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--against", type=click.Path(path_type=Path), metavar="CHECKPOINT", help="A checkpoint kept elsewhere.")
@click.option(
    "--signers", type=click.Path(path_type=Path), metavar="FILE", help="Trust only these keys (allowed-signers format)."
)
@json_option
@pass_locations
def command(locations: Locations, path: Path | None, against: Path | None, signers: Path | None, as_json: bool) -> None:
    """Check that the archive, or a bundle, was not altered.

    PATH is a bundle or an archive, and by default the configured archive.
    Exits 5 if any check fails.
    """
    if path:
        locations.given_archive = path.resolve()
    root = locations.archive()
    trusted = read_signers(signers) if signers else configured_signers(locations.config_if_any())
    report = (
        None if (root / "log").is_dir() else load_plugins().manager.hook.archiver_verify(path=root, signers=trusted)
    )
    if report and against:
        raise UsageError("A checkpoint can only be checked against an archive. Omit --against.")
    report = report or verify_archive(root, trusted, read_text(against, _MOST_CHECKPOINT_BYTES) if against else None)
    if as_json:
        show_json({"ok": report.ok, "verdicts": report.verdicts})
    else:
        for name, verdict in report.verdicts.items():
            label = f"{name:10}  {verdict.result.upper() if verdict.faults else verdict.result:11}  "
            show_wrapped(label, verdict.summary, _COLOURS[verdict.result])
            for line in [*verdict.faults, *verdict.notes]:
                show_wrapped("  - ", line)
    if failed := [name for name, verdict in report.verdicts.items() if verdict.faults]:
        step = "The records are intact: find out who changed the tables, then run `archiver rebuild`."
        if failed != ["tables"]:
            step = "Keep this copy as it is, and compare it with a mirror or backup that passes `archiver verify`."
        if "chain" in failed:
            step = (
                "Find out what happened. `archiver repair --from` a backup or a mirror puts back what is damaged or "
                "missing, and keeps the damaged files."
            )
        raise CheckFailedError(f"Verification failed. {step}")
