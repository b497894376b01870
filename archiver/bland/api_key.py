"""Where the API key comes from."""

import os
import re
from pathlib import Path

from archiver.errors import UsageError, keep_secret
from archiver.text_files import decode_text

_MOST_BYTES = 1 << 20


def read_api_key() -> str:
    """BLAND_API_KEY, or the content of the file that BLAND_API_KEY_FILE names."""
    key, file = (os.environ.get(name, "").strip() for name in ("BLAND_API_KEY", "BLAND_API_KEY_FILE"))
    if key and file:
        raise UsageError("Both BLAND_API_KEY and BLAND_API_KEY_FILE are set. Unset one.")
    if file:
        key = _read_key_file(file)
    elif not key:
        raise UsageError(
            "BLAND_API_KEY is not set. Copy a key from Bland's dashboard and export it, "
            "or name a file that holds it in BLAND_API_KEY_FILE."
        )
    if not re.fullmatch(r"[ -~]+", key):
        source = "The file in BLAND_API_KEY_FILE" if file else "BLAND_API_KEY"
        raise UsageError(f"{source} holds a line break or a character that no key has. Copy it again.")
    keep_secret(key)
    return key


def _read_key_file(path: str) -> str:
    # A value that does not look like a path may be the key itself, put in the wrong variable.
    name = f"BLAND_API_KEY_FILE ({path})" if "/" in path else "BLAND_API_KEY_FILE"
    try:
        # Unlike Path's, it leaves an unknown ~user as it is, for the error below.
        with Path(os.path.expanduser(path)).open("rb") as stream:  # noqa: PTH111
            key = decode_text(stream.read(_MOST_BYTES + 1), name, _MOST_BYTES).strip()
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}. It should be the path of a readable file.") from None
    if not key or "BLAND_API_KEY=" in key:
        raise UsageError(f"{name} {'holds a setting' if key else 'is empty'}. Put the key in it, and nothing else.")
    return key
