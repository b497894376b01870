import platform

import click
from msgspec.structs import asdict

from archiver.cli.context import Locations, json_option, pass_locations
from archiver.cli.printing import show, show_json, show_wrapped
from archiver.doctor.examination import Examination, examine
from archiver.doctor.findings import Finding, anonymous
from archiver.errors import CheckFailedError, PartlyDoneError, UsageError
from archiver.text import plural
from archiver.version import VERSION


@click.command("doctor")
@json_option
@pass_locations
def command(locations: Locations, as_json: bool) -> None:
    """Check the setup, and test what the archiver assumes of Bland.

    It stores nothing and sends a few dozen GET requests. Its output has no id,
    name or content, so it can go into a bug report. Exits 5 if anything failed
    or was contradicted, and otherwise 3 if anything could not be checked.
    """
    try:
        config = locations.config()
    except UsageError as error:
        raise UsageError(anonymous(error, locations.config_path.absolute())) from None
    examination = examine(config)
    faults = sum(finding.is_fault for finding in examination.findings)
    still_open = sum(finding.is_open for finding in examination.findings)
    versions = {"archiver": VERSION, "python": platform.python_version(), "system": platform.system()}
    if as_json:
        show_json({"ok": not (faults or still_open), "versions": versions, **asdict(examination)})
    else:
        show("archiver {archiver} on Python {python}, {system}".format_map(versions))
        _show(examination)
    if faults:
        raise CheckFailedError(f"{plural(faults, 'check')} found a fault. See the lines in capitals.")
    if still_open:
        raise PartlyDoneError(f"Nothing failed, but {plural(still_open, 'check')} could not be made. Each says why.")


def _show(examination: Examination) -> None:
    sections = {
        "Setup": examination.setup,
        "What the key may read": examination.access,
        "What the archiver assumes of Bland": examination.assumptions,
    }
    for title, findings in sections.items():
        show(f"\n{title}")
        for name, finding in findings.items():
            result = finding.result.upper() if finding.is_fault else finding.result
            show_wrapped(f"  {name:17}  {result:19}  ", finding.text, _colour(finding))
    show(f"\nSent {plural(examination.requests, 'GET request')}, and stored nothing.")


def _colour(finding: Finding) -> str | None:
    if not finding.applies:
        return None
    return "red" if finding.is_fault else "yellow" if finding.is_open else "green"
