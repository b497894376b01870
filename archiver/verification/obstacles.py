"""What keeps a check from being made, and says nothing of whether the evidence is sound."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

import duckdb
import pyarrow as pa

from archiver.errors import ArchiverError, CheckFailedError, describe, is_interruption
from archiver.store.scratch import NoScratchError, is_about_scratch, naming_tmpdir
from archiver.verification.report import Verdict

_LITTER = ("thumbs.db", "desktop.ini", "@eadir", "lost+found")


def is_litter(path: str) -> bool:
    """What desktops, editors and file servers leave in folders. Nothing reads it."""
    return any(name.startswith(".") or name.lower() in _LITTER for name in PurePosixPath(path).parts)


@contextmanager
def checking(verdict: Verdict) -> Iterator[None]:
    """An error in the block ends it, and goes on the verdict: damage as a fault, anything else as an obstacle."""
    try:
        with naming_tmpdir():
            yield
    except CheckFailedError as error:
        verdict.fail(error)
    except MemoryError, duckdb.OutOfMemoryException:
        verdict.could_not_check("There was not enough memory or space in TMPDIR. Free some, and run it again.")
    # Python raises RuntimeError when it cannot start a thread.
    except (OSError, ArchiverError, duckdb.Error, pa.ArrowException, RuntimeError) as error:
        if is_interruption(error):
            raise
        is_duckdbs_spill = isinstance(error, duckdb.Error) and is_about_scratch(error)
        verdict.could_not_check(describe(NoScratchError(error) if is_duckdbs_spill else error))
