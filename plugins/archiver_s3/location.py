"""From an s3:// address to a bucket. Only from here on is boto3 needed."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

import archiver
from archiver_s3.settings import Settings
lazy from archiver_s3.bucket import Bucket
lazy from archiver_s3.failures import translated


@contextmanager
def open_bucket(url: str, settings: Settings) -> Iterator[Bucket]:
    """boto3's errors inside the block come out as ours."""
    match = re.fullmatch(r"s3://([\w.-]{3,255})((?:/[^/]+)*)/?", url, re.ASCII)
    if not match or not url.isprintable() or {".", ".."} & set(match[2].split("/")):
        raise archiver.UsageError(f"{url!r} is not an S3 address. Write it as s3://BUCKET/PREFIX.")
    if not find_spec("boto3"):
        raise archiver.UsageError(
            "S3 needs boto3, which is not installed. In archiver's environment, run `pip install boto3`, "
            "or from a checkout `pip install '.[s3]'`."
        )
    with translated(url), closing(Bucket(match[1], match[2].lstrip("/"), settings)) as bucket:
        yield bucket
