"""The S3 calls. Every write carries a checksum, and only `replace` writes over an object."""

import base64
import errno
import hashlib
import io
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO, Any

from botocore.exceptions import BotoCoreError, ClientError

import archiver
from archiver_s3.connection import connect
from archiver_s3.deleting import Deleter
from archiver_s3.failures import code_of, is_conflict, is_unsupported
from archiver_s3.retrying import Download, retrying
from archiver_s3.settings import Settings

PART_BYTES = 8 << 20
"""Anything larger goes up in parts."""
_MOST_PARTS = 10_000
_THREADS = 8
_ABSENT = ("NoSuchKey", "404")
logger = logging.getLogger(__name__)


def sha256_of(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := stream.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


def _digest(algorithm: str, content: bytes) -> str:
    return base64.b64encode(hashlib.new(algorithm, content, usedforsecurity=False).digest()).decode()


def _use_md5(request: Any, **_: object) -> None:
    """boto3 has no setting for the checksum of a batch of deletions."""
    for header in [header for header in request.headers if "checksum" in header.lower()]:
        del request.headers[header]
    del request.headers["Content-MD5"]
    request.headers["Content-MD5"] = _digest("md5", request.body)


def _log_response(event_name: str, response_dict: Any, exception: Exception | None, context: Any, **_: object) -> None:
    outcome = response_dict["status_code"] if response_dict else type(exception).__name__
    attempt = context.get("retries", {}).get("attempt", 1)
    logger.debug("%s: %s%s", event_name.rpartition(".")[2], outcome, f" (retry {attempt - 1})" if attempt > 1 else "")


class Bucket:
    """The objects under one prefix, by their names below it. It is an `archiver.Storage`."""

    def __init__(self, bucket: str, prefix: str, settings: Settings) -> None:
        self.settings = settings
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket, self._prefix = bucket, f"{prefix}/" if prefix else ""
        self._s3 = connect()
        self._deleter = Deleter(self._s3, bucket)
        if logger.isEnabledFor(logging.DEBUG):
            self._s3.meta.events.register("response-received.s3", _log_response)
        if settings.checksum == "md5":
            self._s3.meta.events.register("before-sign.s3.DeleteObjects", _use_md5)

    def close(self) -> None:
        self._s3.close()

    def names(self, folder: str, after: str = "") -> Iterator[str]:
        start = {"StartAfter": self._prefix + after} if after else {}
        for page in self._pages("list_objects_v2", folder, start):
            yield from map(self._name, page.get("Contents", []))

    def copies(self, folder: str, after: str = "") -> Iterator[archiver.StoredCopy]:
        try:
            yield from self._versions(folder, after)
        except ClientError as error:
            if not is_unsupported(error):
                raise
            if self._keeps_versions():
                raise archiver.ArchiverError(
                    f"{self.url} keeps old versions but cannot list them, so erased content could not be deleted. "
                    "Mirror to a bucket without versioning."
                ) from error
            yield from map(archiver.StoredCopy, self.names(folder, after))

    def open(self, name: str) -> IO[bytes]:
        try:
            return io.BufferedReader(Download(name, partial(self._s3.get_object, **self._at(name))))
        except ClientError as error:
            if code_of(error) in _ABSENT:
                raise FileNotFoundError(errno.ENOENT, "No such object", f"{self.url}/{name}") from None
            raise

    def sha256(self, name: str, version: str | None = None) -> str | None:
        at = self._at(name) | ({"VersionId": version} if version else {})
        try:
            noted: str | None = self._s3.head_object(**at)["Metadata"].get("sha256")
        except ClientError as error:
            if code_of(error) in _ABSENT:
                return None
            raise
        if noted:
            return noted
        with io.BufferedReader(
            Download(name, partial(self._s3.get_object, **at))
        ) as body:  # Another tool put it there.
            return sha256_of(body)

    def create(self, name: str, stream: IO[bytes], sha256: str) -> None:
        """Write under a name that the caller saw to be free, which matters where a store ignores conditions."""
        locked = self.settings.lock_records or not name.startswith("records/")
        details = {"Metadata": {"sha256": sha256}, **self.settings.encryption_arguments()}
        details |= self.settings.lock_arguments() if locked else {}
        condition = {"IfNoneMatch": "*"} if self.settings.conditional_writes else {}
        size = stream.seek(0, io.SEEK_END)

        def send() -> None:
            if size > PART_BYTES:
                self._create_in_parts(name, stream, size, details, condition)
            else:
                stream.seek(0)
                self._s3.put_object(**self._at(name), **self._checked(stream.read()), **details, **condition)

        try:
            retrying(name, is_conflict)(send)
        except ClientError as error:
            # A retry of a write that did arrive also ends here.
            if code_of(error) != "PreconditionFailed" or (found := self.sha256(name)) is None:
                raise
            if found != sha256:
                raise FileExistsError(errno.EEXIST, "The object has other content", f"{self.url}/{name}") from None

    def replace(self, name: str, content: bytes) -> None:
        request = {**self._at(name), **self._checked(content), **self.settings.encryption_arguments()}
        if retrying(name, is_conflict)(self._s3.put_object, **request).get("VersionId", "null") != "null":
            self.delete([copy for copy in self.copies(name) if copy.name == name and not copy.is_latest])

    def delete(self, copies: Sequence[archiver.StoredCopy]) -> list[archiver.StoredCopy]:
        """Delete for good, never past a lock. Returns the copies that the store kept."""
        kept = self._deleter.delete([(self._prefix + copy.name, copy.version) for copy in copies])
        return [copy for copy in copies if (self._prefix + copy.name, copy.version) in kept]

    def abandon_uploads(self, start: str, wanted: Callable[[str], bool]) -> None:
        """Drop the parts of unfinished uploads whose names begin with `start`."""
        for page in self._pages("list_multipart_uploads", start, {}):
            for upload in page.get("Uploads", []):
                if upload["Key"].startswith(self._prefix + start) and wanted(name := self._name(upload)):
                    self._s3.abort_multipart_upload(**self._at(name), UploadId=upload["UploadId"])

    def _versions(self, folder: str, after: str) -> Iterator[archiver.StoredCopy]:
        start = {"KeyMarker": self._prefix + after} if after else {}
        for page in self._pages("list_object_versions", folder, start):
            for kind in ("Versions", "DeleteMarkers"):
                for item in page.get(kind, []):
                    is_marker = kind == "DeleteMarkers"
                    yield archiver.StoredCopy(self._name(item), item["VersionId"], item["IsLatest"], is_marker)

    def _keeps_versions(self) -> bool:
        try:
            return "Status" in self._s3.get_bucket_versioning(Bucket=self._bucket)
        except ClientError as error:
            if is_unsupported(error) or code_of(error) == "AccessDenied":  # R2 denies it to a token for objects.
                return False
            raise

    def _create_in_parts(
        self, name: str, stream: IO[bytes], size: int, details: dict[str, Any], condition: dict[str, str]
    ) -> None:
        algorithm = {"ChecksumAlgorithm": "SHA256"} if self.settings.checksum == "sha256" else {}
        started = self._s3.create_multipart_upload(**self._at(name), **details, **algorithm)
        upload = {**self._at(name), "UploadId": started["UploadId"]}
        part_bytes, reading = max(PART_BYTES, size // _MOST_PARTS + 1), threading.Lock()

        def send(offset: int) -> dict[str, Any]:
            with reading:
                stream.seek(offset)
                content = stream.read(part_bytes)
            part: dict[str, Any] = {"PartNumber": offset // part_bytes + 1}
            body = self._checked(content)
            part["ETag"] = self._s3.upload_part(**upload, **part, **body)["ETag"]
            return part | ({"ChecksumSHA256": body["ChecksumSHA256"]} if algorithm else {})

        try:
            with ThreadPoolExecutor(_THREADS) as pool:
                parts = list(pool.map(send, range(0, size, part_bytes)))
            self._s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts}, **condition)
        except BaseException:
            with suppress(ClientError, BotoCoreError):  # The first failure is the one to report.
                self._s3.abort_multipart_upload(**upload)
            raise

    def _checked(self, content: bytes) -> dict[str, Any]:
        """S3 asks for Content-MD5 or a named algorithm on whatever goes up under Object Lock."""
        if self.settings.checksum == "md5":
            return {"Body": content, "ContentMD5": _digest("md5", content)}
        return {"Body": content, "ChecksumAlgorithm": "SHA256", "ChecksumSHA256": _digest("sha256", content)}

    def _pages(self, operation: str, start: str, arguments: dict[str, str]) -> Iterator[dict[str, Any]]:
        paginator = self._s3.get_paginator(operation)
        yield from paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + start, **arguments)

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    def _name(self, item: dict[str, Any]) -> str:
        return str(item["Key"]).removeprefix(self._prefix)
