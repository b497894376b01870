"""Finding the checkpoints in text that has been through mail or a ticket system.

Those quote, indent, wrap, encode and mark up what they carry. A checkpoint has one spelling and a small alphabet,
so all else is dropped and it is put together again; its signature then shows whether that was right. Any trace of
one that cannot be put together refuses the whole file, since the one passed over might be the one that fails.
"""

import email
import html
import re
import textwrap
from collections.abc import Iterator

from archiver.errors import UsageError

_TAG = re.compile(r"</?[A-Za-z][^<>{]*>")
_NOT_OF_A_CHECKPOINT = re.compile(r"\\[nrt]|[^A-Za-z0-9+/=:{},._-]")
_WHOLE = re.compile(
    r"\{archive:(?P<archive>[0-9a-f-]{36}),entry:(?P<entry>[0-9]+),entry_hash:(?P<entry_hash>[0-9a-f]{64}),"
    r"snapshot:(?P<snapshot>[0-9]+),time:(?P<time>[0-9T:.-]{19,26}Z),key:ssh-ed25519(?P<key>[A-Za-z0-9+/]{68})\}"
    r"-*BEGINSSHSIGNATURE-*(?P<signature>U1NIU0lH[A-Za-z0-9+/=]{244})-*ENDSSHSIGNATURE"
)
_TRACE = re.compile(r"\{archive:|entry_?hash|SSHSIGNATURE|U1NIU0lH", re.I)
_ENCODED = re.compile(r"Content-Transfer-Encoding:\s*(?:base64|quoted-printable)", re.I)
_AS_PRINTED = (
    '{{"archive":"{archive}","entry":{entry},"entry_hash":"{entry_hash}","snapshot":{snapshot},"time":"{time}",'
    '"key":"ssh-ed25519 {key}"}}\n-----BEGIN SSH SIGNATURE-----\n{lines}\n-----END SSH SIGNATURE-----\n'
)
_NEXT_STEP = "Give the output of `archiver checkpoint` whole, or the mail that holds it, saved as .eml or .mbox."


def find_checkpoints(text: str) -> list[bytes]:
    """Each one as `archiver checkpoint` printed it, once."""
    found = []
    for part in _decoded_parts(text):
        bare = _NOT_OF_A_CHECKPOINT.sub("", html.unescape(_TAG.sub("", part)))
        if _TRACE.search(_WHOLE.sub(" ", bare)):
            raise UsageError(f"A checkpoint in that file is cut short or garbled, so none was checked. {_NEXT_STEP}")
        for match in _WHOLE.finditer(bare):
            lines = "\n".join(textwrap.wrap(match["signature"], 70))
            found.append(_AS_PRINTED.format(**match.groupdict(), lines=lines).encode())
    if not found:
        raise UsageError(f"That file holds no checkpoint. {_NEXT_STEP}")
    return list(dict.fromkeys(found))


def _decoded_parts(text: str) -> Iterator[str]:
    if not _ENCODED.search(text):
        yield text
        return
    # In an mbox, each message starts with a "From " line, and its headers follow.
    for mail in re.split(r"^From .*\n(?=[\w-]+:)", text, flags=re.M):
        for part in email.message_from_bytes(mail.encode(errors="replace")).walk():
            payload = part.get_payload(decode=True)
            body = payload.decode(errors="replace") if isinstance(payload, bytes) else ""
            around = f"{part.preamble or ''}\n{part.epilogue or ''}"
            is_garbled = part.defects and str(part["Content-Transfer-Encoding"]).lower() == "base64"
            if is_garbled or _ENCODED.search(body + around):
                raise UsageError(f"That file holds encoded mail that cannot be read, so none was checked. {_NEXT_STEP}")
            yield "\n".join([*(f"{name}: {value}" for name, value in part.raw_items()), body, around])
