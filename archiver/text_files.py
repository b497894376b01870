"""Reading the files that people write."""

from pathlib import Path

from archiver.errors import UsageError


def read_text(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as stream:
            return decode_text(stream.read(most_bytes + 1), str(path), most_bytes)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def decode_text(content: bytes, name: str, most_bytes: int, errors: str = "strict") -> str:
    if len(content) > most_bytes:
        raise UsageError(f"{name} is larger than the limit of {most_bytes >> 20} MiB. Check that it is the right file.")
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8 and try again.")
    return text
