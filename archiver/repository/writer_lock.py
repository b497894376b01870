"""The writer's lock, and how `status` sees who has it. The file's time of change says when it was taken."""

import fcntl
import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from archiver.errors import LockedError
from archiver.repository.staging import Staging
from archiver.store.files import Lock
from archiver.times import utc_now

LOCK = "lock"
_SECOND_TRY_SECONDS = 0.05


def take_lock(staging: Staging) -> Lock:
    for pause in (0, _SECOND_TRY_SECONDS):  # The first try may meet `locked_since`, which has it for an instant.
        time.sleep(pause)
        with suppress(BlockingIOError):
            lock, now = staging.lock(LOCK), utc_now().timestamp()
            with suppress(OSError):
                os.utime(staging.root / LOCK, (now, now))
            return lock
    raise LockedError(f"Another archiver is writing to {staging.root}. Try again when it has finished.")


def locked_since(root: Path) -> datetime | None:
    """None if nobody has the lock."""
    with suppress(FileNotFoundError), (root / LOCK).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
        except OSError:  # A file system without locks, where no writer can run.
            return None
    return None
