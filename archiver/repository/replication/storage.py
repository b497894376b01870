"""What mirror, restore and repair need of the place where a copy is kept."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import IO, NamedTuple, Protocol


class StoredCopy(NamedTuple):
    """One version of one name. A store without versions has one copy of each."""

    name: str
    version: str = ""
    is_latest: bool = True
    is_marker: bool = False
    """True for a note that the name was deleted, which has no content."""


class Storage(Protocol):
    """Files by name, such as `log/000000/000000000.entry`. Several threads use it at once."""

    url: str
    """What messages call it."""

    def names(self, folder: str, after: str = "") -> Iterable[str]:
        """All that start with `folder`, at any depth, and that sort after `after`."""

    def copies(self, folder: str, after: str = "") -> Iterable[StoredCopy]:
        """As `names`, with every version that the store keeps."""

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Raises FileNotFoundError if there is no such name."""

    def sha256(self, name: str, version: str | None = None) -> str | None:
        """None if there is no such name."""

    def create(self, name: str, stream: IO[bytes], sha256: str) -> None:
        """Store it whole or not at all. Raises FileExistsError if the name has other content."""

    def replace(self, name: str, content: bytes) -> None:
        """Write over a small file, and keep no earlier version of it."""

    def delete(self, copies: Sequence[StoredCopy]) -> list[StoredCopy]:
        """Delete for good. Returns those that the store would not give up."""

    def abandon_uploads(self, start: str, wanted: Callable[[str], bool]) -> None:
        """Remove what a killed `create` left of the wanted names that begin with `start`."""
