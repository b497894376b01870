"""The hooks that a plugin can implement. It names its module in the `archiver` entry-point group.

Every plugin is imported whenever any is needed, so import heavy libraries inside the functions that use them.
"""

from contextlib import AbstractContextManager
from pathlib import Path

import click
import pluggy

from archiver.export.job import Exporter
from archiver.repository.replication.storage import Storage
from archiver.store.signers import Signer
from archiver.verification.report import Report

PROJECT = "archiver"
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def archiver_exporters() -> list[Exporter] | None:
    """Return the plugin's exporters. Called once, when plugins are loaded."""


@_hookspec
def archiver_commands() -> list[click.Command] | None:
    """Return commands to add to `archiver`. Called once, when plugins are loaded."""


@_hookspec(firstresult=True)
def archiver_verify(
    path: Path, signers: list[Signer] | None, against: str | None, certificates: Path | None
) -> Report | None:
    """Verify `path` if it is one of this plugin's exports. Called when `verify` is given no archive.

    `against` is text that holds checkpoints, and `certificates` are those of timestamp authorities. A plugin that
    has no use for them leaves them out of its signature.
    """


@_hookspec(firstresult=True)
def archiver_storage(url: str) -> AbstractContextManager[Storage] | None:
    """Open `url` if it is this plugin's kind of address. Called by `restore` and `repair`."""
