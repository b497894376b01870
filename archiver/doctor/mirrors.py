"""Checks of the config's scheduled exports. Nothing is written, so none shows that a store takes writes."""

import os
import re
from pathlib import Path

from archiver.config import Config, ScheduledExport
from archiver.doctor.findings import Finding, anonymous, paths_of
from archiver.errors import ArchiverError, CheckFailedError
from archiver.export.destination import is_local, mirror_folder
from archiver.export.plugins import load_plugins, open_storage
from archiver.export.schedule import is_mirror
from archiver.export.scheduled import full_output, read_options
from archiver.repository.replication import layout
from archiver.repository.replication.mirror import refuse_another_history
from archiver.repository.replication.storage import Storage
from archiver.store.log import Log
from archiver.text import plural


def check_exports(config: Config) -> dict[str, Finding]:
    """Each goes by its place in the config, since its name and its address are the user's."""
    return {f"export {place}": _check(config, export) for place, export in enumerate(config.exports, 1)}


def _check(config: Config, export: ScheduledExport) -> Finding:
    output = full_output(config, export.output)
    try:
        read_options(load_plugins().exporter(export.exporter), export.options)
        if not is_mirror(export):
            return Finding("passed", "Its exporter is installed and takes these options. It was not run.")
        return Finding("passed", _check_mirror(config, output))
    except (ArchiverError, OSError) as error:
        text = anonymous(error, output, Path(output).resolve(), *paths_of(config))
        # In brackets, a store's client names profiles, accounts and hosts.
        return Finding("failed", text if is_local(output) else re.sub(r" \(.*\)", "", text))


def _check_mirror(config: Config, output: str) -> str:
    if not is_local(output):
        with open_storage(output) as storage:
            return f"{_compare(Log(config.archive), storage)} Writing to it was not tried."
    storage = mirror_folder(output, config.archive, config)
    nearest = next(folder for folder in (Path(output), *Path(output).parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise CheckFailedError("This user cannot write to the mirror's folder. Check its owner and its mount.")
    return _compare(Log(config.archive), storage)


def _compare(log: Log, storage: Storage) -> str:
    bookmark = layout.read_bookmark(storage)
    stored = layout.entry_numbers(storage, bookmark.entry if bookmark else 0) or layout.entry_numbers(storage)
    refuse_another_history(log, storage, stored)
    if not stored:
        return "The mirror can be read, and is still empty."
    behind = log.head.number - max(stored)
    state = f"is {plural(behind, 'log entry', 'log entries')} behind" if behind else "has its newest log entry"
    return f"The mirror can be read, is of this archive, and {state}."
