"""A folder as a storage: a backup, a copy of the archive, or a mirror on another disk."""

import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote

from archiver.repository.replication.storage import StoredCopy
from archiver.store import files
from archiver.store.files import Owner

UPLOADS = "uploads"


class FolderStorage:
    def __init__(self, path: Path, owner: Owner | None = None) -> None:
        """What is written is given to `owner`."""
        self.url = str(path)
        self._path = path
        self._owner = owner

    def names(self, folder: str, after: str = "") -> Iterator[str]:
        for child in files.names_in(self._path / folder):
            name = folder + child
            if name < after[: len(name)]:
                continue
            if not name.endswith(".entry") and (self._path / name).is_dir():  # A long log has too many to look at.
                yield from self.names(f"{name}/", after)
            elif name > after:
                yield name

    def copies(self, folder: str, after: str = "") -> Iterator[StoredCopy]:
        return map(StoredCopy, self.names(folder, after))

    def open(self, name: str) -> IO[bytes]:
        return (self._path / name).open("rb")

    def sha256(self, name: str, version: str | None = None) -> str | None:
        try:
            return files.sha256(self._path / name)
        except FileNotFoundError:
            return None

    def create(self, name: str, stream: IO[bytes], sha256: str) -> None:
        with self._upload(name) as staged:
            with files.create(staged) as target:
                shutil.copyfileobj(stream, target, 1 << 20)
            try:
                files.publish_new(staged, self._path / name, self._owner)
            except FileExistsError:
                if self.sha256(name) != sha256:
                    raise

    def replace(self, name: str, content: bytes) -> None:
        with self._upload(name) as staged:
            with files.create(staged) as target:
                target.write(content)
            files.publish_over(staged, self._path / name, self._owner)

    def delete(self, copies: Sequence[StoredCopy]) -> list[StoredCopy]:
        kept = []
        for copy in copies:
            try:
                (self._path / copy.name).unlink(missing_ok=True)
            except PermissionError:
                kept.append(copy)
        for folder in {(self._path / copy.name).parent for copy in copies}:
            files.sync(folder)
        return kept

    def abandon_uploads(self, start: str, wanted: Callable[[str], bool]) -> None:
        for upload in files.names_in(self._path / UPLOADS):
            name = unquote(upload.rpartition(".")[0])
            if name.startswith(start) and wanted(name):
                files.remove(self._path / UPLOADS / upload)

    @contextmanager
    def _upload(self, name: str) -> Iterator[Path]:
        files.make_directory(self._path / UPLOADS, self._owner)
        staged = self._path / UPLOADS / f"{quote(name, safe='')}.{uuid.uuid4().hex}"
        try:
            yield staged
        finally:
            staged.unlink(missing_ok=True)
