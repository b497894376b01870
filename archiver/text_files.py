"""Reading the files that people write."""

from pathlib import Path
from typing import BinaryIO

from archiver.errors import UsageError, next_step


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(most_bytes + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. {next_step(error)}.") from None
    _refuse_if_too_large(content, str(path), most_bytes)
    return content


def read_text(path: Path, most_bytes: int, errors: str = "strict") -> str:
    return decode_text(read_bytes(path, most_bytes), str(path), most_bytes, errors)


def read_stream(stream: BinaryIO, most_bytes: int, errors: str = "strict") -> str:
    return decode_text(stream.read(most_bytes + 1), name_of(stream), most_bytes, errors)


def name_of(stream: BinaryIO) -> str:
    return str(getattr(stream, "name", "<stdin>"))


def decode_text(content: bytes, name: str, most_bytes: int, errors: str = "strict") -> str:
    _refuse_if_too_large(content, name, most_bytes)
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8 and try again.")
    return text


def _refuse_if_too_large(content: bytes, name: str, most_bytes: int) -> None:
    if len(content) > most_bytes:
        raise UsageError(f"{name} is larger than the limit of {most_bytes >> 20} MiB. Check that it is the right file.")
