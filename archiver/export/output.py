"""Where an export goes: a file or folder that appears whole or not at all, or stdout."""

import codecs
import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from archiver.errors import UsageError
from archiver.store import files
from archiver.text import harmless

STDOUT = "-"


class _Terminal(io.BytesIO):
    """Captured text must not reach a terminal as escape codes."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, content: Any) -> int:
        sys.stdout.write(harmless(self._decoder.decode(bytes(content)), keep="\n\t"))
        return len(content)


def standard_output() -> IO[bytes]:
    return _Terminal() if sys.stdout.isatty() else sys.stdout.buffer


@contextmanager
def staged(output: str, archive: Path, directory: bool) -> Iterator[Path]:
    if output == STDOUT or "://" in output:
        raise UsageError(f"This exporter writes a local {'folder' if directory else 'file'}. Give --output a path.")
    final = Path(output).expanduser().resolve()
    if final.is_relative_to(archive):
        raise UsageError(f"{output} is inside the archive. Export to somewhere else.")
    if directory and final.exists() and (not final.is_dir() or files.names_in(final)):
        raise UsageError(f"{output} exists already. Remove it, or export to another folder.")
    if not directory and final.exists() and not final.is_file():
        raise UsageError(f"{output} is not a regular file. Give --output the name of one.")
    files.make_directory(final.parent)
    with tempfile.TemporaryDirectory(prefix=".archiver-", dir=final.parent) as workspace:
        path = Path(workspace) / final.name
        if directory:
            path.mkdir()
        yield path
        for part in [*path.rglob("*"), path] if directory else [path]:
            part.chmod(0o700 if part.is_dir() else 0o600)
            files.sync(part)
        files.publish(path, final)


@contextmanager
def opened(output: str, archive: Path) -> Iterator[IO[bytes]]:
    if output in (STDOUT, "/dev/stdout"):  # Resolved, the latter would replace a file that the shell appends to.
        yield standard_output()
        sys.stdout.flush()
    elif Path(output).is_fifo() or Path(output).is_char_device():
        with Path(output).open("wb") as device:
            yield device
    else:
        with staged(output, archive, directory=False) as path, path.open("wb") as stream:
            yield stream
