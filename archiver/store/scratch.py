"""A reader's temporary files: what does not fit in memory, and tables that it has to derive for itself."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from archiver.errors import ArchiverError
from archiver.store.files import Lock

_PREFIX = "archiver-scratch-"
_NOWHERE = Path(os.devnull, _PREFIX)
"""Nothing can be made under it, so only the work that needs a file fails."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class NoScratchError(ArchiverError):
    """The temporary folder is lacking or full, which says nothing of the archive."""

    def __init__(self, error: BaseException) -> None:
        if str(_NOWHERE) in str(error):
            fault = "there is no folder that it may write them to"
        else:
            fault = f"could not write them ({error.strerror if isinstance(error, OSError) else error})"
        super().__init__(f"This needs temporary files, and {fault}. Set TMPDIR to a writable folder with room.")


class Scratch:
    """A private folder: in the system's temporary folder, or failing that in the archive's own tmp/."""

    def __init__(self, root: Path) -> None:
        self._cleanup = ExitStack()
        self.path = _NOWHERE
        try:
            self._make(None)
        except OSError:
            # Locked as a writer's folder is, so that no writer takes it for a dead one's.
            with suppress(OSError, ArchiverError), closing(Lock(root / "tmp", wait=True)):
                self._make(root / "tmp")
                self._cleanup.enter_context(closing(Lock(self.path)))

    def close(self) -> None:
        self._cleanup.close()

    def _make(self, parent: Path | None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        self._cleanup.callback(shutil.rmtree, self.path, ignore_errors=True)


def is_about_scratch(error: BaseException) -> bool:
    """Whether DuckDB's or the system's error is about a scratch folder."""
    return _PREFIX in str(error) or "max_temp_directory_size" in str(error)


@contextmanager
def naming_tmpdir() -> Iterator[None]:
    """For a block that writes only temporary files, so that a full disk can only be theirs."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM or is_about_scratch(error):
            raise NoScratchError(error) from error
        raise
