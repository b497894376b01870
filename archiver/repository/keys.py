"""The signing key's file and the signers file. No private key is ever deleted or written over.

`signing_key` names the newest key. Each key that it has replaced lies beside it, under the same name and
the key's short id. An archive signs with whichever of them its log names, so two archives that share a
key both go on after either one rotates it.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from archiver.config import Config
from archiver.errors import UsageError
from archiver.store import files
from archiver.store.entries import Entry
from archiver.store.files import Owner
from archiver.store.signers import PRINCIPAL, Signer, read_signers
from archiver.store.signing import SigningKey, fingerprint


class KeyFiles:
    def __init__(self, config: Config) -> None:
        self.path = config.signing_key.resolve()
        """If `signing_key` is a symbolic link, the file that it leads to. The link itself is never touched."""
        self.signers = config.signers

    def find(self, public_key: str) -> SigningKey | None:
        # Release 0.1.0 left the key in `.next` if it was killed in the middle of a rotation.
        for path in (self.path, self.path_of(public_key), self.path.with_name(f"{self.path.name}.next")):
            with suppress(UsageError):
                if (key := SigningKey.load(path)).public_key == public_key:
                    return key
        return None

    def current(self, head: Entry) -> SigningKey:
        """The key that signs the next entry."""
        if key := self.find(head.key):
            return key
        if self.path.exists():
            found = f"the configured key is {fingerprint(SigningKey.load(self.path).public_key)}"
        else:
            found = f"the signing key {self.path} does not exist"
        raise UsageError(
            f"This archive is signed with {fingerprint(head.key)}, but {found}. Put that key back, or point "
            "`signing_key` at it. Only if no copy of it is left, run `archiver rotate-key --lost`."
        )

    def path_of(self, public_key: str) -> Path:
        """Where a key is kept while `signing_key` has another."""
        return self.path.with_name(f"{self.path.name}.{hashlib.sha256(public_key.encode()).hexdigest()[:12]}")

    def create(self, key: SigningKey) -> None:
        with self._staged(key, None) as staged:
            files.publish_new(staged, self.path)

    def keep(self, key: SigningKey, owner: Owner | None) -> None:
        """Make sure that the key has a copy under its own name."""
        path = self.path_of(key.public_key)
        if not path.exists():
            with self._staged(key, owner) as staged:
                files.publish_new(staged, path, owner)
        if SigningKey.load(path).public_key != key.public_key:
            raise UsageError(f"{path} is not the key that its name says. Move it away, and run again.")

    def prepare_to_install(self, key: SigningKey, owner: Owner | None) -> None:
        """Do all of `install` that can fail, short of changing what `signing_key` means."""
        if self.path.exists():
            present = SigningKey.load(self.path)
            self.keep(present, owner)
            # A rehearsal with the same key, since nothing else shows that the file is a mount point.
            with self._staged(present, owner) as staged:
                files.publish_over(staged, self.path, owner)
        self.keep(key, owner)

    def install(self, key: SigningKey, owner: Owner | None) -> None:
        """Call `prepare_to_install` first."""
        if self.path.exists():
            self.keep(SigningKey.load(self.path), owner)
        files.publish_over(self.path_of(key.public_key), self.path, owner)

    def allow(self, key: SigningKey, owner: Owner | None = None) -> None:
        """Add a key to the signers file, where retired keys stay so that their entries still verify."""
        if any(signer.key == key.public_key for signer in self._listed_signers()):
            return
        path = self.signers.resolve()
        if not path.exists():
            files.make_directory(path.parent, owner)
            files.create(path).close()
            files.give(path, owner)
            files.sync(path.parent)
        # Appended in place, so that a link, a mount or another archive's use of the file is not disturbed.
        with path.open("r+b") as stream:
            separator = "" if stream.read()[-1:] in (b"", b"\n") else "\n"
            stream.write(f"{separator}{PRINCIPAL} {key.public_key}\n".encode())
            stream.flush()
            os.fsync(stream.fileno())

    def trusted_signers(self) -> list[Signer] | None:
        """The signers file and the configured key; None when there is nothing to check a signer against."""
        signers = self._listed_signers()
        try:
            own = SigningKey.load(self.path).public_key
        except UsageError, PermissionError:
            return signers or None
        return signers if any(signer.key == own for signer in signers) else [*signers, Signer(own)]

    def _listed_signers(self) -> list[Signer]:
        return read_signers(self.signers) if self.signers.exists() and self.signers.stat().st_size else []

    @contextmanager
    def _staged(self, key: SigningKey, owner: Owner | None) -> Iterator[Path]:
        files.make_directory(self.path.parent, owner)
        staged = self.path.with_name(f"{self.path.name}.{uuid.uuid4().hex[:8]}.tmp")
        try:
            with files.create(staged) as stream:
                stream.write(key.private_text())
            if self.path.exists():
                staged.chmod(self.path.stat().st_mode & 0o777)
            yield staged
        finally:
            with suppress(OSError):
                staged.unlink()


def configured_signers(config: Config | None) -> list[Signer] | None:
    return KeyFiles(config).trusted_signers() if config else None
