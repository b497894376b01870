"""Changing the key that signs an archive. Whatever could keep that from finishing is tried before the commit."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from archiver.config import Config
from archiver.errors import DamagedFileError, UsageError
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository
from archiver.store.entries import NAMESPACE, Rotation, endorsement_message
from archiver.store.files import Owner
from archiver.store.log import Log
from archiver.store.signers import PRINCIPAL
from archiver.store.signing import SigningKey, fingerprint


@dataclass(frozen=True)
class Rotated:
    public_key: str
    is_installed: bool
    """False if `signing_key` cannot be written, so that the user has to put their new key there."""
    retired_key_path: Path | None
    mended: list[str]


def rotate_key(config: Config, lost: bool, new_key_path: Path | None) -> Rotated:
    """With `lost`, the old key does not endorse the new one, and `verify` says so from then on."""
    keys = KeyFiles(config)
    new = SigningKey.load(new_key_path) if new_key_path else SigningKey.generate()
    with Repository.open(config.archive, keys) as repository:
        log, head = repository.log, repository.log.head
        old = None if lost else repository.key
        if lost:
            _refuse_unless_lost(keys, head.key, new)
        if new_key_path:
            _refuse_unfit_key(log, new, new_key_path)
        owner = Owner.of(keys.path) if keys.path.exists() else repository.owner.alone()
        is_installable = _prepare_to_install(keys, new, owner, is_supplied=new_key_path is not None)
        _allow(keys, [old, new] if old else [new], owner)

        message = endorsement_message(head.archive, log.hash(head.number), new.public_key)
        endorsement = old.sign(message, NAMESPACE).decode() if old else None
        repository.commit_rotation(Rotation(head.key, endorsement), new)
        if is_installable:
            keys.install(new, owner)
        repository.update_followers()
    retired = keys.path_of(head.key)
    return Rotated(
        public_key=new.public_key,
        is_installed=keys.find(new.public_key) is not None,
        retired_key_path=retired if retired.exists() else None,
        mended=repository.mended,
    )


def _refuse_unless_lost(keys: KeyFiles, current_key: str, new: SigningKey) -> None:
    if keys.find(current_key):
        raise UsageError(f"The archive's key is not lost: it is in {keys.path.parent}. Omit --lost.")
    if keys.path.exists() and not keys.find(new.public_key):
        raise UsageError(
            f"{keys.path} is not this archive's key, and may be another's. Check `signing_key`. To sign with that "
            "key from now on, add --new-key with its path; to have a new one made, name another file in the config."
        )


def _refuse_unfit_key(log: Log, key: SigningKey, path: Path) -> None:
    if path.resolve().is_relative_to(log.root):
        raise UsageError(f"{path} lies inside the archive, which it has to vouch for. Move it out.")
    for number in range(log.head.number + 1):
        with suppress(DamagedFileError):
            if log.entry(number).key == key.public_key:
                raise UsageError(
                    f"{fingerprint(key.public_key)} has signed this archive before, and no key may come back. "
                    "Give --new-key a key that is new."
                )


def _prepare_to_install(keys: KeyFiles, new: SigningKey, owner: Owner | None, is_supplied: bool) -> bool:
    """A key that the user supplied has a copy of its own, so it need not be installed."""
    try:
        keys.prepare_to_install(new, owner)
    except OSError as error:
        if is_supplied:
            return False
        raise UsageError(
            f"Cannot replace {keys.path} ({error.strerror}), so the key was not rotated. If it is mounted or "
            "read-only, make a key with `ssh-keygen -t ed25519 -N '' -f FILE`, and give it to --new-key."
        ) from None
    return True


def _allow(keys: KeyFiles, signers: list[SigningKey], owner: Owner | None) -> None:
    for key in signers:
        try:
            keys.allow(key, owner)
        except OSError as error:
            raise UsageError(
                f"Cannot add to {keys.signers} ({error.strerror}), so the key was not rotated. Make it writable, or "
                f"rotate with --new-key after adding that key to it yourself. It lacks: {PRINCIPAL} {key.public_key}"
            ) from None
