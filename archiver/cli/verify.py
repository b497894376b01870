import os
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import show_json, show_wrapped
from archiver.config import load_config
from archiver.errors import UsageError
from archiver.export.plugins import load_plugins
from archiver.repository.job_history import VERIFY, recording
from archiver.repository.keys import configured_signers
from archiver.store.signers import read_signers
from archiver.text_files import read_text
from archiver.verification import checkpoint
from archiver.verification.report import Report
from archiver.verification.timestamps import certificates_to_trust
from archiver.verification.verify import verify_archive

_COLOURS = {"passed": "green", "failed": "red", "reported": "blue"}


@click.command("verify")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--against", type=click.Path(path_type=Path), metavar="CHECKPOINT", help="A checkpoint kept elsewhere.")
@click.option(
    "--signers", type=click.Path(path_type=Path), metavar="FILE", help="Trust only these keys (allowed-signers format)."
)
@click.option(
    "--timestamp-certificates",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Trust these timestamp authorities' roots.  [default: those under [timestamps]]",
)
@json_option
@pass_locations
def command(
    locations: Locations,
    path: Path | None,
    against: Path | None,
    signers: Path | None,
    timestamp_certificates: Path | None,
    as_json: bool,
) -> None:
    """Check that the archive, or a bundle, was not altered.

    PATH is a bundle or an archive, and by default the configured archive.
    Exits 5 if a check fails, and 3 if one could not be made.
    """
    if path:
        locations.given_archive = path.resolve()
    root = locations.archive()
    config = locations.config_if_any()
    trusted = read_signers(signers) if signers else configured_signers(config)
    checkpoints = read_text(against, checkpoint.MOST_BYTES, errors="replace") if against else None
    certificates = certificates_to_trust(timestamp_certificates, config)
    hook = load_plugins().manager.hook.archiver_verify
    report = (
        None
        if (root / "log").is_dir()
        else hook(path=root, signers=trusted, against=checkpoints, certificates=certificates)
    )
    if report and against and "checkpoint" not in report.verdicts:
        raise UsageError("A checkpoint can only be checked against an archive or a bundle. Omit --against.")
    report = report or verify_archive(root, trusted, checkpoints, timestamp_certificates=certificates)
    is_own_archive = config is not None and load_config(config.path).archive.resolve() == root.resolve()
    with recording(root, VERIFY) if is_own_archive else nullcontext():
        _show_to_whoever_reads(report, as_json)
        report.raise_unless_ok()


def _show_to_whoever_reads(report: Report, as_json: bool) -> None:
    """The outcome is the exit code even if the reader has stopped, as `head` does."""
    try:
        _show(report, as_json)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _show(report: Report, as_json: bool) -> None:
    if as_json:
        show_json({"ok": report.ok, "outcome": report.outcome, "verdicts": report.verdicts})
        return
    for name, verdict in report.verdicts.items():
        label = f"{name:10}  {verdict.result.upper() if verdict.faults else verdict.result:15}  "
        show_wrapped(label, verdict.summary, _COLOURS.get(verdict.result, "yellow"))
        for line in [*verdict.faults, *verdict.notes]:
            show_wrapped("  - ", line)
