"""Ed25519 keys and signatures in OpenSSH's formats (PROTOCOL.sshsig), so that `ssh-keygen` can check them.

A *signed document* is one line of JSON followed by the armored signature of that line.
"""

import base64
import hashlib
from pathlib import Path
from typing import Self

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from archiver.errors import DamagedFileError, UsageError
from archiver.store.entries import NAMESPACE, Entry, PublicKey, endorsement_message, entry_path, parse_entry
from archiver.store.log import parse_entry_at, read_document

KEY_TYPE = b"ssh-ed25519"
EXPORT_NAMESPACE = "archiver-export"
_BEGIN, _END = b"-----BEGIN SSH SIGNATURE-----", b"-----END SSH SIGNATURE-----"
_SIGNATURE_BYTES = 64


def _strings(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4) + part for part in parts)


def _signed_data(namespace: str, message: bytes) -> bytes:
    return b"SSHSIG" + _strings(namespace.encode(), b"", b"sha512", hashlib.sha512(message).digest())


def _key_blob(public_key: str) -> bytes:
    return base64.b64decode(public_key.partition(" ")[2])


def _armor(public_key: str, namespace: str, signature: bytes) -> bytes:
    fields = (_key_blob(public_key), namespace.encode(), b"", b"sha512", _strings(KEY_TYPE, signature))
    text = base64.b64encode(b"SSHSIG" + (1).to_bytes(4) + _strings(*fields))
    return b"\n".join([_BEGIN, *(text[at : at + 70] for at in range(0, len(text), 70)), _END, b""])


def fingerprint(public_key: str) -> str:
    """As `ssh-keygen -l` prints it."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(_key_blob(public_key)).digest()).decode().rstrip("=")


def is_signed(message: bytes, armored: bytes, public_key: str, namespace: str) -> bool:
    """Only the exact form that `SigningKey.sign` writes passes, so no byte of a signature can vary."""
    try:
        signature = base64.b64decode(b"".join(armored.split(b"\n")[1:-2]))[-_SIGNATURE_BYTES:]
        key = Ed25519PublicKey.from_public_bytes(_key_blob(public_key)[-32:])
        key.verify(signature, _signed_data(namespace, message))
    except InvalidSignature, ValueError:
        return False
    return armored == _armor(public_key, namespace, signature)


def is_signed_document(document: bytes, public_key: str, namespace: str) -> bool:
    line, newline, armored = document.partition(b"\n")
    return is_signed(line + newline, armored, public_key, namespace)


class SigningKey:
    def __init__(self, private: Ed25519PrivateKey) -> None:
        self._private = private
        blob = _strings(KEY_TYPE, private.public_key().public_bytes_raw())
        self.public_key = (KEY_TYPE + b" " + base64.b64encode(blob)).decode()

    @classmethod
    def generate(cls) -> Self:
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            private = serialization.load_ssh_private_key(path.read_bytes(), password=None)
        except FileNotFoundError:
            raise UsageError(f"The key {path} does not exist. Check the path.") from None
        except ValueError, TypeError, UnsupportedAlgorithm:
            private = None
        if not isinstance(private, Ed25519PrivateKey):
            raise UsageError(
                f"{path} is not an Ed25519 key in OpenSSH's format without a passphrase. "
                "Check that it is the right file; `ssh-keygen -t ed25519 -N ''` makes one."
            )
        return cls(private)

    def private_text(self) -> bytes:
        return self._private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        )

    def sign(self, message: bytes, namespace: str) -> bytes:
        return _armor(self.public_key, namespace, self._private.sign(_signed_data(namespace, message)))

    def sign_document(self, json_line: bytes, namespace: str) -> bytes:
        return json_line + b"\n" + self.sign(json_line + b"\n", namespace)


def read_signed_entry(document: bytes, name: str) -> Entry:
    """An entry whose signature holds under the key that it names. Whether to trust that key is not decided."""
    _check_signature(document, name)
    return parse_entry(document, name)


def sound_entry(root: Path, number: int) -> Entry:
    """An entry on disk that is in its own place and whose signature holds."""
    document = read_document(root, number)
    _check_signature(document, entry_path(number))
    return parse_entry_at(document, number)


class _Keyed(msgspec.Struct):
    key: PublicKey


def _check_signature(document: bytes, name: str) -> None:
    """Before the rest is read, so that one changed digit is damage, and not an entry from a newer release."""
    try:
        key = msgspec.json.decode(document.partition(b"\n")[0], type=_Keyed).key
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DamagedFileError(name, f"is not a readable log entry ({error}).") from None
    if not is_signed_document(document, key, NAMESPACE):
        raise DamagedFileError(name, "was changed: its signature does not hold.")


def is_endorsed(entry: Entry) -> bool:
    """Whether this is a rotation that the retired key agreed to."""
    if not (entry.rotation and entry.rotation.endorsement and entry.previous):
        return False
    message = endorsement_message(entry.archive, entry.previous, entry.key)
    return is_signed(message, entry.rotation.endorsement.encode(), entry.rotation.retired_key, NAMESPACE)
