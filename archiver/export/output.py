"""Where an export goes: a file or folder that appears whole or not at all, or stdout."""

import codecs
import io
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from archiver.config import Config
from archiver.errors import ArchiverError, UsageError
from archiver.export.destination import STDOUT, is_local, owner_for, safe_path
from archiver.store import files
from archiver.store.log import Log
from archiver.text import harmless


class _Terminal(io.BytesIO):
    """Captured text must not reach a terminal as escape codes."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, content: Any) -> int:
        sys.stdout.write(harmless(self._decoder.decode(bytes(content)), keep="\n\t"))
        return len(content)


def standard_output() -> IO[bytes]:
    return _Terminal() if sys.stdout.isatty() else sys.stdout.buffer


def refuse_if_erased_since(log: Log) -> None:
    """An export takes no lock, so one that began before an erasure could deliver the call after it."""
    if Log(log.root).head.last_erasure != log.head.last_erasure:
        raise ArchiverError("A call was erased while this export was running, so it was stopped. Run it again.")


@contextmanager
def staged(output: str, log: Log, config: Config | None, directory: bool) -> Iterator[Path]:
    with _staged(output, log.root, config, directory, lambda: refuse_if_erased_since(log)) as path:
        yield path


def write_notice(output: str, root: Path, config: Config | None, notice: bytes) -> None:
    """A notice holds none of the archive's rows, so it needs no readable log."""
    if is_local(output) and not (Path(output).is_fifo() or Path(output).is_char_device()):
        with _staged(output, root, config, directory=False, last_check=lambda: None) as path:
            path.write_bytes(notice)
    elif output in (STDOUT, "/dev/stdout"):
        standard_output().write(notice)


@contextmanager
def _staged(
    output: str, root: Path, config: Config | None, directory: bool, last_check: Callable[[], None]
) -> Iterator[Path]:
    if not is_local(output):
        raise UsageError(f"This exporter writes a local {'folder' if directory else 'file'}. Give --output a path.")
    final = safe_path(output, root, config)
    if directory and final.exists() and (not final.is_dir() or files.names_in(final)):
        raise UsageError(f"{output} exists already. Export to another folder, or move that one away.")
    if not directory and final.exists() and not final.is_file():
        raise UsageError(f"{output} is not a regular file. Give --output the name of one.")
    owner = owner_for(final, root)
    files.make_directory(final.parent, owner)
    with tempfile.TemporaryDirectory(prefix=".archiver-", dir=final.parent) as workspace:
        path = Path(workspace) / final.name
        if directory:
            path.mkdir()
        yield path
        for part in [*path.rglob("*"), path] if directory else [path]:
            part.chmod(0o700 if part.is_dir() else 0o600)
            files.give(part, owner)
            files.sync(part)
        last_check()
        files.publish_over(path, final)


@contextmanager
def opened(output: str, log: Log, config: Config | None) -> Iterator[IO[bytes]]:
    if output in (STDOUT, "/dev/stdout"):
        yield standard_output()
        sys.stdout.flush()
    elif Path(output).is_fifo() or Path(output).is_char_device():
        with Path(output).open("wb") as device:
            yield device
    else:
        with staged(output, log, config, directory=False) as path, path.open("wb") as stream:
            yield stream
