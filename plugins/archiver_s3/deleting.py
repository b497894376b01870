"""Deleting for good, in batches where the store can."""

from collections.abc import Sequence
from typing import Any

from botocore.exceptions import ClientError

from archiver_s3.failures import code_of, is_passing, is_unsupported
from archiver_s3.retrying import retrying

Target = tuple[str, str]
"""A key and its version, which is empty in a store that has no versions."""
_MOST_IN_A_BATCH = 1000
_GONE = ("NoSuchKey", "NoSuchVersion", "404")
# MinIO answers InvalidRequest for a locked object.
_KEPT = ("accessdenied", "403", "invalidrequest", "lock", "retention", "hold")


class Deleter:
    def __init__(self, s3: Any, bucket: str) -> None:
        self._s3 = s3
        self._bucket = bucket
        self._has_batches = True

    def delete(self, targets: Sequence[Target]) -> set[Target]:
        """Returns those that a lock or a policy keeps. Any other failure is tried again, and then raised."""
        kept: set[Target] = set()
        for start in range(0, len(targets), _MOST_IN_A_BATCH):
            waiting = set(targets[start : start + _MOST_IN_A_BATCH])
            retrying("Deleting", is_passing)(self._attempt, waiting, kept)
        return kept

    def _attempt(self, waiting: set[Target], kept: set[Target]) -> None:
        """Leaves in `waiting` only what failed."""
        refusals = self._refusals(sorted(waiting))
        kept |= {target for target, error in refusals.items() if any(w in code_of(error).lower() for w in _KEPT)}
        waiting &= {target for target, error in refusals.items() if code_of(error) not in _GONE} - kept
        if waiting:
            raise refusals[min(waiting)]

    def _refusals(self, targets: list[Target]) -> dict[Target, ClientError]:
        if self._has_batches:
            try:
                return self._in_one_request(targets)
            except ClientError as error:
                if not is_unsupported(error):
                    raise
                self._has_batches = False
        refusals = {}
        for target in targets:
            try:
                self._s3.delete_object(Bucket=self._bucket, **_arguments(target))
            except ClientError as error:
                refusals[target] = error
        return refusals

    def _in_one_request(self, targets: list[Target]) -> dict[Target, ClientError]:
        batch = {"Objects": list(map(_arguments, targets)), "Quiet": True}
        refusals = {}
        for item in self._s3.delete_objects(Bucket=self._bucket, Delete=batch).get("Errors", []):
            for key, version in targets:
                # A refusal that names no version is taken to be of them all.
                if key == item.get("Key") and item.get("VersionId") in (version or "null", None, ""):
                    refusals[key, version] = ClientError({"Error": item}, "DeleteObjects")
        return refusals


def _arguments(target: Target) -> dict[str, str]:
    key, version = target
    return {"Key": key, "VersionId": version} if version else {"Key": key}
