"""RFC 6962 Merkle trees over record hashes, which are the leaf hashes."""

from collections.abc import Iterable, Sequence
from hashlib import sha256


def _node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class MerkleRoot:
    """Folds leaves into a root as they arrive, holding one hash per level."""

    def __init__(self) -> None:
        self.count = 0
        self._peaks: list[bytes] = []

    def extend(self, leaves: Iterable[bytes]) -> None:
        peaks = self._peaks
        for node in leaves:
            carry = self.count
            while carry & 1:
                node = _node(peaks.pop(), node)
                carry >>= 1
            peaks.append(node)
            self.count += 1

    def hexdigest(self) -> str:
        if not self._peaks:
            return sha256().hexdigest()
        root = self._peaks[-1]
        for peak in reversed(self._peaks[:-1]):
            root = _node(peak, root)
        return root.hex()


def audit_paths(leaves: Sequence[bytes], indexes: Iterable[int]) -> dict[int, list[bytes]]:
    """The sibling hashes from each chosen leaf up to the root."""
    paths: dict[int, list[bytes]] = {index: [] for index in indexes}
    level, height = list(leaves), 0
    while len(level) > 1:
        for index, path in paths.items():
            if (sibling := (index >> height) ^ 1) < len(level):
                path.append(level[sibling])
        unpaired = level[-1:] if len(level) % 2 else []
        level = [*map(_node, level[::2], level[1::2], strict=False), *unpaired]
        height += 1
    return paths


def root_from_path(leaf: bytes, index: int, count: int, path: Sequence[bytes]) -> bytes | None:
    """The root that an audit path leads to, or None if it does not fit that position."""
    if not 0 <= index < count:
        return None
    node, siblings = leaf, list(reversed(path))
    while count > 1:
        if index ^ 1 < count:
            if not siblings:
                return None
            node = _node(siblings.pop(), node) if index & 1 else _node(node, siblings.pop())
        index, count = index >> 1, (count + 1) >> 1
    return None if siblings else node
