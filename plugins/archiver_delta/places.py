"""The folder or the S3 prefix that holds a table. Data files go through here; deltalake reads and writes the log."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

import archiver
from archiver_s3.location import open_bucket
from archiver_s3.settings import Settings
lazy from archiver_s3.connection import new_session

LOG = "_delta_log/"


class Place(Protocol):
    url: str

    def options(self) -> dict[str, str]:
        """What deltalake needs to reach it."""

    def names(self) -> set[str]:
        """Every file, at any depth."""

    def fetch(self, name: str, local: Path) -> None:
        """Make the file readable under a local path."""

    def put(self, local: Path, name: str) -> None: ...

    def destroy(self, unwanted: Callable[[str], bool]) -> list[str]:
        """Delete every version of the unwanted names. Returns those that could not be deleted."""


@contextmanager
def open_place(export: archiver.Export) -> Iterator[Place]:
    if export.output.lower().startswith("s3://"):
        with open_bucket(export.output, Settings()) as bucket:
            yield _Prefix(bucket)
        return
    if export.output == "-" or "://" in export.output:
        raise archiver.UsageError("A Delta table lies in a folder or at s3://BUCKET/PREFIX. Give --output one of them.")
    path = Path(export.output).expanduser().resolve()
    if not path.is_dir():
        with export.staged_directory():  # It is private, and has the right owner, as any export's folder.
            pass
    with closing(_Folder(path)) as folder:
        yield folder


class _Folder:
    def __init__(self, path: Path) -> None:
        self.url = path.as_uri()
        self._path = path
        self._found = set(path.rglob("*")) if os.geteuid() == 0 else None

    def close(self) -> None:
        """What root writes belongs to the folder's owner, so that their own runs can go on from it."""
        if self._found is not None:
            owner = self._path.stat()
            for new in set(self._path.rglob("*")) - self._found:
                os.chown(new, owner.st_uid, owner.st_gid, follow_symlinks=False)

    def options(self) -> dict[str, str]:
        return {}

    def names(self) -> set[str]:
        return {path.relative_to(self._path).as_posix() for path in self._path.rglob("*") if not path.is_dir()}

    def fetch(self, name: str, local: Path) -> None:
        local.symlink_to(self._path / name)

    def put(self, local: Path, name: str) -> None:
        """No reader looks at it before the log names it, so it needs no staging."""
        shutil.copyfile(local, self._path / name)
        for path in (self._path / name, self._path):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def destroy(self, unwanted: Callable[[str], bool]) -> list[str]:
        for name in filter(unwanted, self.names()):
            (self._path / name).unlink(missing_ok=True)
        return []


class _Prefix:
    def __init__(self, bucket: archiver.Storage) -> None:
        self.url = bucket.url
        self._bucket = bucket

    def options(self) -> dict[str, str]:
        """All that boto3 found is passed on, so that deltalake neither searches nor ends up elsewhere."""
        session = new_session()
        credentials = session.get_credentials().get_frozen_credentials()
        with closing(session.client("s3")) as client:
            endpoint, region = client.meta.endpoint_url, client.meta.region_name
        return {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": str(endpoint.startswith("http://")).lower(),
            "AWS_REGION": "us-east-1" if region in (None, "aws-global") else region,
            "AWS_ACCESS_KEY_ID": credentials.access_key,
            "AWS_SECRET_ACCESS_KEY": credentials.secret_key,
            **({"AWS_SESSION_TOKEN": credentials.token} if credentials.token else {}),
        }

    def names(self) -> set[str]:
        return {name for name in self._bucket.names("") if name and not name.endswith("/")}

    def fetch(self, name: str, local: Path) -> None:
        with self._bucket.open(name) as source, local.open("wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)

    def put(self, local: Path, name: str) -> None:
        with local.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            self._bucket.create(name, stream, sha256)

    def destroy(self, unwanted: Callable[[str], bool]) -> list[str]:
        self._bucket.abandon_uploads("", unwanted)
        copies = [copy for copy in self._bucket.copies("") if unwanted(copy.name)]
        return sorted({copy.name for copy in self._bucket.delete(copies)}) if copies else []
