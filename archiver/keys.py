"""The configured signing key: making it, trusting it and replacing it."""

from pathlib import Path

from archiver.config import Config, read_text
from archiver.errors import UsageError
from archiver.store import files
from archiver.store.log import Log
from archiver.store.signers import PRINCIPAL, Signer, parse_signers
from archiver.store.signing import SigningKey, check_key_is_current

_MOST_SIGNERS_BYTES = 1 << 20


def next_key_path(config: Config) -> Path:
    """Where a new key waits until the entry that announces it is committed."""
    return config.signing_key.with_name(config.signing_key.name + ".next")


def load_key(config: Config) -> SigningKey:
    waiting = next_key_path(config)
    if waiting.exists() and (key := SigningKey.load(waiting)).public_key == Log(config.archive).head.key:
        return key
    return SigningKey.load(config.signing_key)


def load_current_key(config: Config, log: Log) -> SigningKey:
    key = load_key(config)
    check_key_is_current(log.head, key)
    return key


def allow(config: Config, key: SigningKey) -> None:
    """Add a key to the signers file, where retired keys stay so that their entries still verify."""
    known = read_text(config.signers, _MOST_SIGNERS_BYTES) if config.signers.exists() else ""
    if key.public_key not in known:
        lines = [*known.splitlines(), f"{PRINCIPAL} {key.public_key}", ""]
        files.make_directory(config.signers.parent)
        staged = config.signers.with_name(config.signers.name + ".tmp")
        files.publish_bytes("\n".join(lines).encode(), staged, config.signers)


def read_signers(path: Path) -> list[Signer]:
    return parse_signers(read_text(path, _MOST_SIGNERS_BYTES), str(path))


def configured_signers(config: Config | None) -> list[Signer] | None:
    """None when there is nothing to check a signer against."""
    if config is None:
        return None
    signers = read_signers(config.signers) if config.signers.exists() else []
    try:
        own = SigningKey.load(config.signing_key).public_key
    except (UsageError, PermissionError):
        return signers or None
    return signers if any(signer.key == own for signer in signers) else [*signers, Signer(own)]
