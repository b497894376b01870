"""How far each scheduled export has got. Exports run without the writer's lock, so each has a lock of its own."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from archiver.errors import LockedError
from archiver.repository.staging import Staging
from archiver.store.log import Log


class _Reached(msgspec.Struct):
    snapshot: int
    entry: int
    entry_hash: str


class ExportPosition:
    def __init__(self, staging: Staging, name: str) -> None:
        self._staging = staging
        self._name = name

    def read(self, log: Log) -> int:
        """The last snapshot that was exported. In any doubt it is 0, which sends everything again."""
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            reached = msgspec.json.decode((log.root / self._name).read_bytes(), type=_Reached)
            if log.contains(reached.entry, reached.entry_hash):
                return log.entry(reached.entry).snapshot
        return 0

    def move_to_the_head(self, log: Log) -> None:
        reached = _Reached(log.head.snapshot, log.head.number, log.hash(log.head.number))
        self._staging.publish_over(self._staging.write(msgspec.json.encode(reached)), self._name)


@contextmanager
def claim_export(root: Path, identity: str) -> Iterator[ExportPosition]:
    """Two runs of one export at once would send the same rows, or finish out of order."""
    with closing(Staging(root.resolve())) as staging:
        try:
            lock = staging.lock(f"exported/{identity}.lock")
        except BlockingIOError:
            raise LockedError("It is still running for an earlier snapshot.") from None
        with closing(lock):
            yield ExportPosition(staging, f"exported/{identity}")
