"""Checks of this machine: the config, the archive's file system, and its signing key."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from archiver.config import Config
from archiver.doctor.findings import Finding, anonymous, paths_of
from archiver.errors import ArchiverError, CheckFailedError
from archiver.repository.keys import KeyFiles
from archiver.retention.expiry import cutoff_of
from archiver.store import files
from archiver.store.log import Log
from archiver.store.signers import read_signers
from archiver.times import utc_now
from archiver.verification.timestamp_tokens import read_certificates


def check_host(config: Config) -> dict[str, Finding]:
    checks = {"config": _config, "archive": _archive, "file system": _file_system, "signing key": _signing_key}
    return {name: _run(check, config) for name, check in checks.items()}


def _run(check: Callable[[Config], str], config: Config) -> Finding:
    try:
        return Finding("passed", check(config))
    except (ArchiverError, OSError) as error:
        return Finding("failed", anonymous(error, *paths_of(config)))


def _config(config: Config) -> str:
    """What loading it leaves for the first `expire` or timestamp to find."""
    if config.retention.keep:
        cutoff_of(config.retention.keep, utc_now())
    if config.timestamps:
        read_certificates(config.timestamps.certificates)
        return "It is valid. The timestamp authority was not asked: `archiver timestamp` does that."
    return "It is valid."


def _archive(config: Config) -> str:
    snapshot = Log(config.archive).head.snapshot
    return f"It opens, at snapshot {snapshot}. `archiver verify` checks what is in it."


def _file_system(config: Config) -> str:
    """Does what a commit does, in a folder that is then removed."""
    place = next(folder for folder in (config.archive, *config.archive.parents) if folder.is_dir())
    with tempfile.TemporaryDirectory(prefix=".doctor-", dir=place) as folder:
        first, second, final = (Path(folder) / name for name in ("first", "second", "final"))
        for path in (first, second):
            with files.create(path) as stream:
                stream.write(b"test")
        files.publish_new(first, final)
        if not _is_refused(lambda: files.publish_new(second, final), FileExistsError):
            raise CheckFailedError("A hard link replaced a file, so a commit could too. Use a local disk.")
        files.publish_over(second, final)
        with closing(files.Lock(final)):
            if not _is_refused(lambda: files.Lock(final).close(), BlockingIOError):
                raise CheckFailedError("It let one lock be taken twice. Keep the archive on a local disk.")
    return "It takes writes, syncs, renames and hard links, and a lock keeps out a second writer."


def _is_refused(attempt: Callable[[], None], refusal: type[OSError]) -> bool:
    try:
        attempt()
    except refusal:
        return True
    return False


def _signing_key(config: Config) -> str:
    keys = KeyFiles(config)
    key = keys.current(Log(config.archive).head)
    for path in filter(Path.exists, (keys.path, keys.path_of(key.public_key))):
        found = path.stat()
        # A container's mounted secret belongs to root, and its group is the only way to read it.
        allowed = stat.S_IRWXU if found.st_uid == os.geteuid() else stat.S_IRWXU | stat.S_IRGRP
        if found.st_mode & 0o777 & ~allowed:
            raise CheckFailedError(
                f"Its mode is {found.st_mode & 0o777:o}, and whoever can read it can sign. Run `chmod 600` on it."
            )
    if not any(signer.key == key.public_key and not signer.passed_over for signer in read_signers(config.signers)):
        raise CheckFailedError("The signers file does not list it, so an auditor's `verify` would fail. Add its line.")
    return "It is the archive's key, is closed to other users, and is in the signers file."
