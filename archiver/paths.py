"""Paths as people write them."""

from pathlib import Path

from archiver.errors import UsageError


def with_home(path: str) -> Path:
    """A leading ~ or ~user becomes that home folder. A container's user may have none."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise UsageError(f"No home folder is known for {path.partition('/')[0]!r}. Write the path without ~.") from None
