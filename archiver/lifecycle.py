"""Starting an archive, and changing the key that signs it."""

from pathlib import Path

from archiver.config import DEFAULT_TEXT_PATH, Config, load_config
from archiver.errors import UsageError
from archiver.keys import allow, load_current_key, load_key, next_key_path
from archiver.session import open_writer
from archiver.store import files
from archiver.store.entries import NAMESPACE, Rotation, endorsement_message
from archiver.store.lock import writer_lock
from archiver.store.log import Log, newest_number
from archiver.store.signing import SigningKey
from archiver.store.staging import STAGING
from archiver.store.writer import start_log
from archiver.tables.updater import TableUpdater


def write_default_config(path: Path) -> bool:
    """False if there is a config already."""
    if path.exists():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(DEFAULT_TEXT_PATH.read_bytes())
    return True


def initialize(config: Config) -> list[Path]:
    """Make whichever of the key and the archive is lacking, and return what was made."""
    root, made = config.archive, []
    if newest_number(root) is not None:
        load_current_key(config, Log(root))
        return []
    if set(files.names_in(root)) - {"lock", "log", STAGING, "lost+found"}:
        raise UsageError(f"{root} holds files but no log. Name an empty folder as `archive` in the config.")
    if not config.signing_key.exists():
        SigningKey.generate().save(config.signing_key)
        made.append(config.signing_key)
    key = SigningKey.load(config.signing_key)
    allow(config, key)
    files.make_directory(root)
    root.chmod(0o700)
    with writer_lock(root):
        if newest_number(root) is None:
            start_log(root, key)
    return [*made, root]


def new_project(directory: Path) -> Config:
    write_default_config(directory / "archive.toml")
    config = load_config(directory / "archive.toml")
    initialize(config)
    return config


def rotate_key(config: Config, lost: bool) -> SigningKey:
    """With `lost`, the old key does not endorse the new one, and `verify` says so from then on."""
    old, new = None if lost else load_key(config), SigningKey.generate()
    with open_writer(config.archive, old or new, any_key=lost) as writer:
        head, waiting = writer.log.head, next_key_path(config)
        if waiting.exists() and SigningKey.load(waiting).public_key == head.key:
            files.publish(waiting, config.signing_key)  # An earlier rotation was cut short.
        if lost and config.signing_key.exists():
            raise UsageError(f"{config.signing_key} exists, and would be overwritten. Move it away, or omit --lost.")
        if old:
            allow(config, old)
        new.save(waiting)
        allow(config, new)
        message = endorsement_message(head.archive, writer.log.hash(head.number), new.public_key)
        writer.key = new
        writer.commit(Rotation(head.key, old.sign(message, NAMESPACE).decode() if old else None))
        files.publish(waiting, config.signing_key)
        TableUpdater(writer.log, new).publish()
    return new
