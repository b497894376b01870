"""Amazon S3 and stores like it: signed exports, and a storage for mirrors."""

from contextlib import AbstractContextManager

import archiver
from archiver_s3.location import open_bucket
from archiver_s3.settings import OPTIONS, Settings, read_settings
lazy from archiver_s3.trail import publish

_HELP = """A signed export, or with --mirror a copy of the archive, in S3.

TARGET is s3://BUCKET/PREFIX. Credentials, the region and AWS_ENDPOINT_URL are
found as the AWS command line finds them.
"""


def export_s3(export: archiver.Export) -> str:
    settings = read_settings(export)
    with open_bucket(export.output, settings) as bucket:
        return export.mirror(bucket, settings.recheck) if settings.mirror else publish(export, bucket)


@archiver.hookimpl
def archiver_exporters() -> list[archiver.Exporter]:
    return [archiver.Exporter("s3", _HELP, export_s3, OPTIONS, names_snapshots=True)]


@archiver.hookimpl
def archiver_storage(url: str) -> AbstractContextManager[archiver.Storage] | None:
    return open_bucket(url, Settings()) if url.lower().startswith("s3://") else None
