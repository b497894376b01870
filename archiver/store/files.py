"""Private, durable file operations."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import BinaryIO

from archiver.errors import CheckFailedError


def make_directory(path: Path) -> None:
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync(path.parent)


def create(path: Path) -> BinaryIO:
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(staged: Path, final: Path) -> None:
    """Give a finished file its final name, so that it is whole or absent after a power cut."""
    sync(staged)
    make_directory(final.parent)
    staged.replace(final)
    sync(final.parent)


def publish_bytes(content: bytes, staged: Path, final: Path) -> None:
    with create(staged) as stream:
        stream.write(content)
    publish(staged, final)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def names_in(directory: Path) -> list[str]:
    try:
        return sorted(os.listdir(directory))  # noqa: PTH208 - paths cost ten times as much as names
    except (FileNotFoundError, NotADirectoryError):
        return []


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def check_sha256(root: Path, name: str, expected: str) -> None:
    try:
        found = sha256(root / name)
    except FileNotFoundError:
        raise CheckFailedError(f"{name} is missing.") from None
    if found != expected:
        raise CheckFailedError(f"{name} was changed: its SHA-256 is not the signed one.")
