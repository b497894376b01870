"""Where files are made before they get their names in the archive.

Each process has a folder of its own in tmp/, which it keeps locked. So two writers never meet there,
and a folder that nobody has locked is known to be a dead process's.
"""

import os
import uuid
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from archiver.errors import UsageError
from archiver.store import files
from archiver.store.files import Lock, Owner

FOLDER = "tmp"


class Staging:
    """Everything that enters the archive passes through here, and so belongs to the owner of its log."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.owner = Owner.of_archive(root)
        self.path = root / FOLDER / uuid.uuid4().hex
        self._names = count()
        try:
            files.make_directory(root / FOLDER, self.owner)
            # Under the parent's lock, so that nobody sees this folder before it is locked.
            with closing(Lock(root / FOLDER, wait=True)):
                files.make_directory(self.path, self.owner)
                self._lock = Lock(self.path)
        except PermissionError as error:
            if self.owner.user == os.geteuid():
                raise
            raise UsageError(
                f"{root} belongs to the user with id {self.owner.user}, who could not read what you write there. "
                "Run this as that user, or as root."
            ) from error

    def new_path(self, name: str) -> Path:
        """A path that nothing has yet."""
        return self.path / f"{next(self._names)}-{name}"

    def write(self, content: bytes) -> Path:
        path = self.new_path("file")
        with files.create(path) as stream:
            stream.write(content)
        return path

    def publish_new(self, staged: Path, name: str) -> None:
        """Raises FileExistsError rather than replace a file. The staged name stays until it is removed."""
        files.publish_new(staged, self.root / name, self.owner)

    def publish_over(self, staged: Path, name: str) -> None:
        files.publish_over(staged, self.root / name, self.owner)

    def lock(self, name: str) -> Lock:
        """Lock a file of the archive, which is made if need be. Raises BlockingIOError if another process has it."""
        if not (self.root / name).exists():
            with suppress(FileExistsError):
                self.publish_new(self.write(b""), name)
        return Lock(self.root / name)

    def other_folders(self) -> tuple[list[Path], list[Path]]:
        """The rest of tmp/: the folders of living processes, and whatever else is there."""
        living, dead = [], []
        with closing(Lock(self.root / FOLDER, wait=True)):
            for path in set((self.root / FOLDER).iterdir()) - {self.path}:
                try:
                    Lock(path).close()
                except BlockingIOError:
                    living.append(path)
                except OSError:
                    dead.append(path)
                else:
                    dead.append(path)
        return living, dead

    def close(self) -> None:
        with closing(self._lock), suppress(OSError):  # What stays is a dead process's, which the next writer clears.
            files.remove(self.path)
