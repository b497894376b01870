"""The S3 calls. Every write carries a checksum, and only `replace` writes over an object."""

import base64
import errno
import hashlib
import io
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from typing import IO, Any, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

import archiver
from archiver_s3.failures import code_of
from archiver_s3.settings import Settings

T = TypeVar("T")
PART_BYTES = 8 << 20
"""Anything larger goes up in parts."""
_MOST_PARTS = 10_000
_MOST_DELETIONS = 1000
_THREADS = 8
_ABSENT = ("NoSuchKey", "404")


def _batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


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


class Bucket:
    """The objects under one prefix, by their names below it. It is an `archiver.Storage`."""

    def __init__(self, bucket: str, prefix: str, settings: Settings) -> None:
        self.settings = settings
        self.url = f"s3://{bucket}/{prefix}".rstrip("/")
        self._bucket, self._prefix = bucket, f"{prefix}/" if prefix else ""
        self._versions_read: dict[str, str | None] = {}
        # boto3's own checksums travel in trailers, which many stores cannot read. Ours go in headers.
        config = Config(
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            retries={"mode": "standard"},
            connect_timeout=10,
        )
        try:
            self._s3 = boto3.Session().client("s3", config=config)
        except ValueError as error:
            raise archiver.UsageError(f"{error}. Check AWS_ENDPOINT_URL and the region.") from None
        if settings.checksum == "md5":
            self._s3.meta.events.register("before-sign.s3.DeleteObjects", _use_md5)

    def close(self) -> None:
        self._s3.close()

    def names(self, folder: str, after: str = "") -> Iterator[str]:
        start = {"StartAfter": self._prefix + after} if after else {}
        for page in self._pages("list_objects_v2", folder, start):
            yield from map(self._name, page.get("Contents", []))

    def copies(self, folder: str, after: str = "") -> Iterator[archiver.StoredCopy]:
        start = {"KeyMarker": self._prefix + after} if after else {}
        for page in self._pages("list_object_versions", folder, start):
            for kind in ("Versions", "DeleteMarkers"):
                for item in page.get(kind, []):
                    is_marker = kind == "DeleteMarkers"
                    yield archiver.StoredCopy(self._name(item), item["VersionId"], item["IsLatest"], is_marker)

    def open(self, name: str) -> closing[IO[bytes]]:
        try:
            found = self._s3.get_object(**self._at(name))
        except ClientError as error:
            if code_of(error) in _ABSENT:
                raise FileNotFoundError(errno.ENOENT, "No such object", f"{self.url}/{name}") from None
            raise
        if "/" not in name:  # Only files at the top are ever replaced.
            self._versions_read[name] = found.get("VersionId")
        return closing(found["Body"])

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
        with closing(self._s3.get_object(**at)["Body"]) as body:  # Another tool put it there.
            return sha256_of(body)

    def create(self, name: str, stream: IO[bytes], sha256: str) -> None:
        """Write under a name that the caller saw to be free, which matters where a store ignores conditions."""
        locked = self.settings.lock_records or not name.startswith("records/")
        details = {"Metadata": {"sha256": sha256}, **self.settings.encryption_arguments()}
        details |= self.settings.lock_arguments() if locked else {}
        condition = {"IfNoneMatch": "*"} if self.settings.conditional_writes else {}
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        try:
            if size > PART_BYTES:
                self._create_in_parts(name, stream, size, details, condition)
            else:
                self._s3.put_object(**self._at(name), **self._checked(stream.read()), **details, **condition)
        except ClientError as error:
            # A retry of a write that did arrive also ends here.
            if code_of(error) != "PreconditionFailed" or (found := self.sha256(name)) is None:
                raise
            if found != sha256:
                raise FileExistsError(errno.EEXIST, "The object has other content", f"{self.url}/{name}") from None

    def replace(self, name: str, content: bytes) -> None:
        self._s3.put_object(**self._at(name), **self._checked(content), **self.settings.encryption_arguments())
        if (earlier := self._versions_read.pop(name, None)) and earlier != "null":  # S3 writes over that one.
            self.delete([archiver.StoredCopy(name, earlier)])

    def delete(self, copies: Sequence[archiver.StoredCopy]) -> list[archiver.StoredCopy]:
        """Delete for good, never past a lock. Returns the copies that the store kept."""
        kept = []
        for batch in _batched(copies, _MOST_DELETIONS):
            objects = [{"Key": self._prefix + copy.name, "VersionId": copy.version} for copy in batch]
            answer = self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True})
            refused = {(self._name(item), item.get("VersionId") or "null") for item in answer.get("Errors", [])}
            kept += [copy for copy in batch if (copy.name, copy.version) in refused]
        return kept

    def abandon_uploads(self, start: str, wanted: Callable[[str], bool]) -> None:
        """Drop the parts of unfinished uploads whose names begin with `start`."""
        for page in self._pages("list_multipart_uploads", start, {}):
            for upload in page.get("Uploads", []):
                if upload["Key"].startswith(self._prefix + start) and wanted(name := self._name(upload)):
                    self._s3.abort_multipart_upload(**self._at(name), UploadId=upload["UploadId"])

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
        field = {"sha256": "ChecksumSHA256", "md5": "ContentMD5"}[self.settings.checksum]
        return {"Body": content, field: _digest(self.settings.checksum, content)}

    def _pages(self, operation: str, start: str, arguments: dict[str, str]) -> Iterator[dict[str, Any]]:
        paginator = self._s3.get_paginator(operation)
        yield from paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + start, **arguments)

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    def _name(self, item: dict[str, Any]) -> str:
        return str(item["Key"]).removeprefix(self._prefix)
