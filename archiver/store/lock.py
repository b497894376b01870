"""The writer's lock. The kernel holds it, so it dies with its process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from archiver.errors import LockedError
from archiver.store import files
from archiver.store.staging import STAGING


@contextmanager
def writer_lock(root: Path) -> Iterator[None]:
    """Hold the lock, with an empty staging folder that is emptied again on the way out."""
    lock = FileLock(root / "lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise LockedError(f"Another archiver is writing to {root}. Try again when it has finished.") from None
    try:
        _empty_staging(root)
        yield
    finally:
        try:
            _empty_staging(root)
        finally:
            lock.release()


def _empty_staging(root: Path) -> None:
    files.make_directory(root / STAGING)
    for name in files.names_in(root / STAGING):
        files.remove(root / STAGING / name)
