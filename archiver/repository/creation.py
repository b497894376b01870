"""Starting an archive."""

import uuid
from contextlib import closing
from pathlib import Path

from archiver.config import DEFAULT_TEXT_PATH, Config
from archiver.errors import UsageError
from archiver.repository import staging
from archiver.repository.keys import KeyFiles
from archiver.repository.transaction import start_log
from archiver.repository.writer_lock import LOCK
from archiver.store import files
from archiver.store.log import Log, NoArchiveError, newest_number, refuse_inside_an_archive
from archiver.store.signing import SigningKey
from archiver.times import utc_now


def write_default_config(path: Path) -> bool:
    """False if there is a config already."""
    if path.exists():
        return False
    refuse_inside_an_archive(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(DEFAULT_TEXT_PATH.read_bytes())
    return True


def initialize(config: Config) -> list[Path]:
    """Make whichever of the key and the archive is lacking, and return what was made."""
    root, keys, made = config.archive, KeyFiles(config), []
    if newest_number(root) is not None:
        keys.current(Log(root).head)
        return []
    if files.names_in(root / "records"):
        raise NoArchiveError(root)
    for place in (root, keys.path, keys.signers):
        refuse_inside_an_archive(place)
    if set(files.names_in(root)) - {LOCK, "log", staging.FOLDER, "lost+found"}:
        raise UsageError(f"{root} holds files but no log. Name an empty folder as `archive` in the config.")
    if not keys.path.exists():
        if config.signing_key.is_symlink():
            raise UsageError(f"{config.signing_key} is a link to {keys.path}, which does not exist. Put the key there.")
        keys.create(SigningKey.generate())
        made.append(config.signing_key)
    key = SigningKey.load(keys.path)
    keys.allow(key)
    files.make_directory(root)
    files.make_private(root)
    with closing(staging.Staging(root)) as workspace:
        start_log(workspace, str(uuid.uuid4()), key, utc_now())
    return [*made, root]
