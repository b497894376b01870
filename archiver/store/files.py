"""Private, durable file operations."""

import errno
import fcntl
import hashlib
import os
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from archiver.errors import ArchiverError, DamagedFileError

_GRACE_SECONDS = 24 * 3600


class Owner(NamedTuple):
    user: int
    group: int
    group_may_read: bool = False

    @classmethod
    def of(cls, path: Path) -> Self:
        found = path.stat()
        return cls(found.st_uid, found.st_gid)

    @classmethod
    def of_archive(cls, root: Path) -> Self:
        """The user who has its log. If the archive's folder is open to a group, what is new in it is too."""
        contents = next((path for path in (root / "log", root / "records") if path.exists()), None)
        owner, folder = cls.of(contents) if contents else cls(os.geteuid(), os.getegid()), root.stat()
        return cls(owner.user, folder.st_gid, group_may_read=True) if folder.st_mode & stat.S_IRGRP else owner

    def alone(self) -> Self:
        return self._replace(group_may_read=False)


def give(path: Path, owner: Owner | None) -> None:
    """Hand over something new, so that what root writes does not shut its owner out, and a group can go on reading."""
    if owner and path.lstat().st_uid != owner.user:
        os.chown(path, owner.user, owner.group, follow_symlinks=False)
    if owner and owner.group_may_read:
        _open_to_group(path, owner.group)


def _open_to_group(path: Path, group: int) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        found = os.fstat(descriptor)
        wanted = stat.S_IRGRP | stat.S_IXGRP if stat.S_ISDIR(found.st_mode) else stat.S_IRGRP
        if found.st_gid != group:
            os.fchown(descriptor, -1, group)
        os.fchmod(descriptor, stat.S_IMODE(found.st_mode) | wanted)
    except PermissionError:  # Only a member can give a file to a group. It must not be opened to another one instead.
        pass
    finally:
        os.close(descriptor)


def make_private(folder: Path) -> None:
    """A volume that belongs to someone else, such as root, stays as they set it up."""
    with suppress(PermissionError):
        folder.chmod(0o700)


def make_directory(path: Path, owner: Owner | None = None) -> None:
    if not path.is_dir():
        make_directory(path.parent, owner)
        path.mkdir(mode=0o700, exist_ok=True)
        try:
            give(path, owner)
        except PermissionError:
            path.rmdir()
            raise
        sync(path.parent)


def create(path: Path) -> BinaryIO:
    """A new file that only its owner may read."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish_new(staged: Path, final: Path, owner: Owner | None = None) -> None:
    """Give a finished file a second, final name, or raise FileExistsError if that name is taken."""
    _prepare(staged, final, owner)
    try:
        os.link(staged, final)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.EXDEV):
            raise
        raise ArchiverError(
            f"Cannot make a hard link in {final.parent} ({error.strerror}), which is how a file is added without "
            "the risk of replacing one. Use a folder that lies whole on one file system with hard links, such as ext4."
        ) from error
    sync(final.parent)


def publish_over(staged: Path, final: Path, owner: Owner | None = None) -> None:
    """Move a finished file to its final name. After a power cut, that is the old file or the new one, whole."""
    _prepare(staged, final, owner)
    staged.replace(final)
    sync(final.parent)


def _prepare(staged: Path, final: Path, owner: Owner | None) -> None:
    give(staged, owner)
    sync(staged)
    make_directory(final.parent, owner)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def start_grace(path: Path) -> None:
    """A file that is replaced stays for a day, for readers that opened the archive before that."""
    with suppress(FileNotFoundError):
        os.utime(path)


def is_past_its_grace(path: Path) -> bool:
    try:
        return path.stat().st_mtime < time.time() - _GRACE_SECONDS
    except FileNotFoundError:
        return False


def names_in(directory: Path) -> list[str]:
    try:
        return sorted(os.listdir(directory))  # noqa: PTH208 - paths cost ten times as much as names
    except FileNotFoundError, NotADirectoryError:
        return []


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def as_damage(name: str, error: OSError) -> Exception:
    """A file that is gone or lies on a bad sector is damaged. One that we may not open is not."""
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return DamagedFileError(name, "is missing.")
    if error.errno in (errno.EIO, errno.EISDIR, errno.EBADMSG):
        return DamagedFileError(name, f"cannot be read ({error.strerror}).")
    return error


def check_sha256(root: Path, name: str, expected: str) -> None:
    try:
        found = sha256(root / name)
    except OSError as error:
        raise as_damage(name, error) from None
    if found != expected:
        raise DamagedFileError(name, "was changed: its SHA-256 is not the signed one.")


class Lock:
    """An exclusive `flock` on a file or a folder. The kernel keeps it, so it ends with its process.

    Without `wait`, BlockingIOError means that another process has it, and no other error means that.
    """

    def __init__(self, path: Path, wait: bool = False) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise
            raise ArchiverError(
                f"The file system cannot lock {path} ({error.strerror}). Keep the archive on a local disk."
            ) from error

    def close(self) -> None:
        os.close(self._descriptor)
