"""An S3 client, set up from the environment as the AWS command line would be."""

import os
import ssl
from pathlib import Path
from typing import Any

import boto3
import botocore.session
from botocore.config import Config

import archiver

_CONNECTIONS = 32
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def connect() -> Any:
    # boto3's own checksums travel in trailers, which many stores cannot read. Ours go in headers.
    config = Config(
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        retries={"mode": "standard"},
        connect_timeout=10,
        max_pool_connections=_CONNECTIONS,
    )
    core = botocore.session.get_session()
    session = new_session(core)
    try:
        return session.client("s3", config=config, verify=_authorities(core.get_config_variable("ca_bundle")))
    except ValueError as error:
        raise archiver.UsageError(f"{error}. Check AWS_ENDPOINT_URL and AWS_REGION.") from None


def new_session(core: Any = None) -> Any:
    region = os.environ.get("AWS_REGION", "").strip() or None  # boto3 knows only AWS_DEFAULT_REGION.
    return boto3.Session(botocore_session=core, region_name=region, **_trimmed_credentials())


def _trimmed_credentials() -> dict[str, str]:
    """A secret that came from a file often ends in a line break. Without one, boto3 finds the credentials itself."""
    given = {name: os.environ.get(name, "") for name in _CREDENTIALS}
    trimmed = {name: value.strip() for name, value in given.items()}
    for name, value in trimmed.items():
        if not (value.isascii() and value.isprintable()):
            raise archiver.UsageError(f"{name} holds a line break or a character that no credential has. Set it again.")
    if trimmed == given or not (trimmed["AWS_ACCESS_KEY_ID"] and trimmed["AWS_SECRET_ACCESS_KEY"]):
        return {}
    return {name.lower(): value for name, value in trimmed.items() if value}


def _authorities(ca_bundle: str | None) -> str | None:
    """The file of certificate authorities to trust; None for boto3's own."""
    for setting, path in (("AWS_CA_BUNDLE", ca_bundle), ("REQUESTS_CA_BUNDLE", os.environ.get("REQUESTS_CA_BUNDLE"))):
        if path:
            if not Path(path).exists():
                raise archiver.UsageError(f"{setting} names {path}, which does not exist. Correct it, or unset it.")
            return path
    system = ssl.get_default_verify_paths().openssl_cafile
    return system if Path(system).is_file() else None
