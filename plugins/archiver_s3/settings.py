"""The exporter's options, and which of them go together."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import click

import archiver

OPTIONS = [
    click.Option(["--format"], type=click.Choice(["jsonl", "csv"]), help="The format of the rows.  [default: jsonl]"),
    click.Option(["--mirror"], is_flag=True, help="Keep a copy of the whole archive, for `archiver restore`."),
    click.Option(["--recheck"], is_flag=True, help="With --mirror: look over all of it, not only what is new."),
    click.Option(
        ["--sse"],
        type=click.Choice(["AES256", "aws:kms", "aws:kms:dsse"]),
        help="Server-side encryption.  [default: the bucket's]",
    ),
    click.Option(["--sse-kms-key-id"], metavar="KEY", help="The KMS key, with --sse aws:kms."),
    click.Option(
        ["--lock"],
        type=click.Choice(["governance", "compliance"], case_sensitive=False),
        help="Put Object Lock on the export, or on a mirror's log.",
    ),
    click.Option(["--lock-days"], type=click.IntRange(1, 36500), metavar="N", help="How long each lock lasts."),
    click.Option(
        ["--lock-records"], is_flag=True, help="Lock a mirror's records too. They cannot be erased while it lasts."
    ),
    click.Option(
        ["--checksum"],
        type=click.Choice(["sha256", "md5"]),
        default="sha256",
        show_default=True,
        help="md5 is for stores that reject x-amz-checksum headers.",
    ),
    click.Option(
        ["--conditional-writes/--no-conditional-writes"],
        default=True,
        help="Turn off for stores that reject If-None-Match.",
    ),
]


@dataclass(frozen=True)
class Settings:
    format: str | None = None
    mirror: bool = False
    recheck: bool = False
    sse: str | None = None
    sse_kms_key_id: str | None = None
    lock: str | None = None
    lock_days: int | None = None
    lock_records: bool = False
    checksum: str = "sha256"
    conditional_writes: bool = True

    def encryption_arguments(self) -> dict[str, Any]:
        named = {"ServerSideEncryption": self.sse, "SSEKMSKeyId": self.sse_kms_key_id}
        return {name: value for name, value in named.items() if value}

    def lock_arguments(self) -> dict[str, Any]:
        if not (self.lock and self.lock_days):
            return {}
        until = datetime.now(UTC).replace(microsecond=0) + timedelta(days=self.lock_days)
        return {"ObjectLockMode": self.lock.upper(), "ObjectLockRetainUntilDate": until}


def read_settings(export: archiver.Export) -> Settings:
    settings = Settings(**export.options)
    if settings.mirror and settings.format:
        raise archiver.UsageError(
            "--mirror copies the whole archive as it is on disk. Drop --format, or drop --mirror."
        )
    for given, flag, met, needed in (
        (settings.recheck, "--recheck", settings.mirror, "--mirror"),
        (settings.lock_records, "--lock-records", settings.mirror and settings.lock, "--mirror and --lock"),
        (settings.lock, "--lock", settings.lock_days, "--lock-days"),
        (settings.lock_days, "--lock-days", settings.lock, "--lock"),
        (settings.sse_kms_key_id, "--sse-kms-key-id", "kms" in (settings.sse or ""), "--sse aws:kms"),
    ):
        if given and not met:
            raise archiver.UsageError(f"{flag} needs {needed}. Add that, or drop {flag}.")
    return settings
