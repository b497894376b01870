import re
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
from archiver.verification.extent import Slice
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
@click.option(
    "--since-checkpoint",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Check this checkpoint, and only what came after it.",
)
@click.option("--slice", "slice_text", metavar="N/T", help="Check only the Nth of T parts.")
@json_option
@pass_locations
def command(
    locations: Locations,
    path: Path | None,
    against: Path | None,
    signers: Path | None,
    timestamp_certificates: Path | None,
    since_checkpoint: Path | None,
    slice_text: str | None,
    as_json: bool,
) -> None:
    """Check that the archive, or a bundle, was not altered.

    PATH is a bundle or an archive, and by default the configured archive.
    Exits 5 if a check fails, and 3 if one could not be made.
    """
    only_slice = None if slice_text is None else _parse_slice(slice_text)
    if since_checkpoint and (against or only_slice or timestamp_certificates):
        raise UsageError("--since-checkpoint goes with none of --against, --slice and --timestamp-certificates.")
    if path:
        if not path.is_dir():
            found = "is a file" if path.exists() else "does not exist"
            raise UsageError(f"{path} {found}. Give the folder of an archive or of a bundle.")
        locations.given_archive = path.resolve()
    root, config = locations.archive(), locations.config_if_any()
    trusted = read_signers(signers) if signers else configured_signers(config)
    checkpoint_file = against or since_checkpoint
    checkpoints = read_text(checkpoint_file, checkpoint.MOST_BYTES, errors="replace") if checkpoint_file else None
    certificates = certificates_to_trust(timestamp_certificates, config)

    hook = load_plugins().manager.hook.archiver_verify
    is_archive, is_partial = (root / "log").is_dir(), bool(since_checkpoint or only_slice)
    report = None if is_archive else hook(path=root, signers=trusted, against=checkpoints, certificates=certificates)
    if report and is_partial:
        raise UsageError("An export is always checked whole. Omit --since-checkpoint and --slice.")
    if report and against and "checkpoint" not in report.verdicts:
        raise UsageError("A checkpoint can only be checked against an archive or a bundle. Omit --against.")
    report = report or verify_archive(
        root,
        trusted,
        checkpoints,
        timestamp_certificates=certificates,
        since_checkpoint=bool(since_checkpoint),
        only_slice=only_slice,
    )
    is_own_archive = config is not None and load_config(config.path).archive.resolve() == root.resolve()
    with recording(root, VERIFY) if is_own_archive and not is_partial else nullcontext():
        _show(report, as_json)
        report.raise_unless_ok()


def _parse_slice(text: str) -> Slice:
    given = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
    if not given or not 1 <= int(given[1]) <= int(given[2]):
        raise UsageError(f"{text!r} is not a slice. Write it like 3/7, for the third of seven, counting from 1.")
    return Slice(int(given[1]), int(given[2]))


def _show(report: Report, as_json: bool) -> None:
    if as_json:
        show_json({"ok": report.ok, "outcome": report.outcome, "verdicts": report.verdicts})
        return
    for name, verdict in report.verdicts.items():
        label = f"{name:10}  {verdict.result.upper() if verdict.faults else verdict.result:15}  "
        show_wrapped(label, verdict.summary, _COLOURS.get(verdict.result, "yellow"))
        for line in [*verdict.faults, *verdict.notes]:
            show_wrapped("  - ", line)
