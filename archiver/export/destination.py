"""Where an export may not go, and whose it is when it gets there."""

import os
from contextlib import suppress
from pathlib import Path

from archiver.config import Config
from archiver.errors import UsageError
from archiver.paths import with_home
from archiver.repository.replication.folder import UPLOADS, FolderStorage
from archiver.repository.replication.layout import BOOKMARK
from archiver.store import files
from archiver.store.files import Owner
from archiver.store.log import refuse_inside_an_archive
from archiver.store.signers import PRINCIPAL

STDOUT = "-"
_NAMES_IN_A_MIRROR = {"log", "records", BOOKMARK, UPLOADS, "lost+found"}
_STARTS_OF_KEY_FILES = (b"-----BEGIN OPENSSH PRIVATE KEY-----", f"{PRINCIPAL} ssh-ed25519 ".encode())


def is_local(output: str) -> bool:
    # Resolved, /dev/stdout would be the file that the shell appends to.
    return output not in (STDOUT, "/dev/stdout") and "://" not in output


def safe_path(output: str, archive: Path, config: Config | None) -> Path:
    """The output with its links resolved, unless writing there could harm an archive or a key."""
    path = with_home(output).resolve()
    # By identity and not by name, since a mount or a file system that ignores case gives a file several names.
    ours = [archive, *(archive / name for name in files.names_in(archive))]
    if any(_is_same(place, part) for place in (path, *path.parents) for part in ours):
        raise UsageError(f"{output} is inside the archive. Export to somewhere else.")
    refuse_inside_an_archive(path)
    if config:
        named = {"the signing key": config.signing_key, "the signers file": config.signers, "the config": config.path}
        for what, file in named.items():
            if path.is_relative_to(file.resolve()) or _is_same(path, file):
                raise UsageError(f"{output} is {what}. Export to somewhere else.")
    if _is_a_key_file(path):
        raise UsageError(f"{output} is a key or a signers file. Export to somewhere else.")
    return path


def mirror_folder(output: str, archive: Path, config: Config | None) -> FolderStorage:
    if not is_local(output):
        raise UsageError("This exporter writes a local folder. For S3, use `archiver export s3 --mirror`.")
    folder = safe_path(output, archive, config)
    # Mirroring deletes files, so it keeps out of a working archive, and of whatever else is not a mirror.
    strangers = {name for name in files.names_in(folder) if not name.startswith(".")} - _NAMES_IN_A_MIRROR
    if strangers or folder.is_file():
        raise UsageError(f"{output} has files that are not a mirror's. Give a new or empty folder.")
    return FolderStorage(folder, owner_for(folder, archive))


def owner_for(path: Path, archive: Path) -> Owner | None:
    """What root exports into a folder of the archive's owner is theirs, so that their own exports can follow it."""
    if os.geteuid() != 0:
        return None
    owner = Owner.of(archive / "log" if (archive / "log").exists() else archive)
    folder = next(place for place in (path, *path.parents) if place.is_dir())
    return owner if owner.user != 0 and Owner.of(folder).user == owner.user else None


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False


def _is_a_key_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(PermissionError), path.open("rb") as stream:
        return stream.read(100).startswith(_STARTS_OF_KEY_FILES)
    return False
