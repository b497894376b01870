"""Where an export goes: a file or folder that appears whole or not at all, or stdout."""

import codecs
import io
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from archiver.config import Config
from archiver.errors import ArchiverError, UsageError
from archiver.export.destination import STDOUT, is_local, owner_for, safe_path
from archiver.export.pipes import Pipe
from archiver.store import files
from archiver.store.log import Log
from archiver.text import harmless

FolderTest = Callable[[Path], bool]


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
def staged(
    output: str, log: Log, config: Config | None, directory: bool, may_replace: FolderTest | None = None
) -> Iterator[Path]:
    with _staged(output, log.root, config, directory, lambda: refuse_if_erased_since(log), may_replace) as path:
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
    output: str,
    root: Path,
    config: Config | None,
    directory: bool,
    last_check: Callable[[], None],
    may_replace: FolderTest | None = None,
) -> Iterator[Path]:
    if not is_local(output):
        raise UsageError(f"This exporter writes a local {'folder' if directory else 'file'}. Give --output a path.")
    final = safe_path(output, root, config)
    if directory:
        _refuse_a_strangers_folder(output, final, may_replace)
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
        if directory and files.names_in(final):
            _refuse_a_strangers_folder(output, final, may_replace)  # Again, since an export takes a while.
            _swap_in(path, final)
        else:
            files.publish_over(path, final)


def _refuse_a_strangers_folder(output: str, final: Path, may_replace: FolderTest | None) -> None:
    if final.is_dir() and (not files.names_in(final) or (may_replace and may_replace(final))):
        return
    if final.exists():
        why = ", and holds something other than one earlier export like this" if may_replace else ""
        raise UsageError(f"{output} exists already{why}. Export to another folder, or move that one away.")


def _swap_in(staged: Path, final: Path) -> None:
    """No portable call replaces a full folder, so for an instant the name is absent. It is never a mixture."""
    earlier = staged.with_name(f"{staged.name}.earlier")
    try:
        final.rename(earlier)
        files.publish_over(staged, final)
    finally:
        if earlier.exists() and not final.exists():
            earlier.rename(final)


@contextmanager
def opened(output: str, log: Log, config: Config | None, pipes: list[Pipe]) -> Iterator[IO[bytes]]:
    """If the output is a pipe, it is added to `pipes`."""
    with ExitStack() as stack:
        if output in (STDOUT, "/dev/stdout"):
            pipe = Pipe(standard_output())
        elif Path(output).is_fifo() or Path(output).is_char_device():
            pipe = Pipe(stack.enter_context(Path(output).open("wb")))
        else:
            with staged(output, log, config, directory=False) as path, path.open("wb") as stream:
                yield stream
            return
        pipes.append(pipe)
        yield cast(IO[bytes], pipe)
        pipe.deliver()
        sys.stdout.flush()
