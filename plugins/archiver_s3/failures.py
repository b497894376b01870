"""boto3's errors as short messages that name the next step."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore import exceptions

import archiver

_CREDENTIALS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
_PERMISSIONS = "Check the credentials, and that their policy has the permissions in docs/s3.md."
_REGION = "Set AWS_REGION to the bucket's region."
_STEP_BY_CODE = {
    "NoSuchBucket": "Create the bucket, or check its name and AWS_ENDPOINT_URL.",
    "InvalidAccessKeyId": _CREDENTIALS,
    "SignatureDoesNotMatch": _CREDENTIALS,
    "InvalidToken": _CREDENTIALS,
    "ExpiredToken": "Renew the credentials.",
    "AccessDenied": _PERMISSIONS,
    "403": _PERMISSIONS,
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "AuthorizationHeaderMalformed": _REGION,
    "PermanentRedirect": _REGION,
    "IllegalLocationConstraintException": _REGION,
    "InvalidRegion": _REGION,
    "InvalidObjectState": "Bring the objects back from cold storage first.",
}
_CHECKSUMS = "If this store lacks SHA-256 checksums, add --checksum md5."
_CONDITIONS = "If this store lacks If-None-Match, add --no-conditional-writes."
_STEP_BY_WORD = {
    "objectlock": "--lock needs a bucket that has Object Lock enabled.",
    "kms": "Check --sse and --sse-kms-key-id against what the store offers.",
    "encryption": "Check --sse against what the store offers.",
    "checksum": _CHECKSUMS,
    "if-none-match": _CONDITIONS,
}
_UNSUPPORTED = ("NotImplemented", "501", "InvalidArgument", "InvalidRequest", "400")
_NO_SUCH_OPERATION = (*_UNSUPPORTED, "MethodNotAllowed", "405", "MalformedXML", "MalformedMultiObjectDeleteRequest")
_PASSING = ("InternalError", "ServiceUnavailable", "SlowDown", "RequestTimeout", "OperationAborted")


def code_of(error: exceptions.ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def is_unsupported(error: exceptions.ClientError) -> bool:
    """Whether the store lacks the operation altogether."""
    return code_of(error) in _NO_SUCH_OPERATION


def is_passing(error: BaseException) -> bool:
    return isinstance(error, exceptions.ClientError) and code_of(error) in _PASSING


def is_conflict(error: BaseException) -> bool:
    """Another request for the same name was under way."""
    response = error.response if isinstance(error, exceptions.ClientError) else {}
    return bool(response.get("ResponseMetadata", {}).get("HTTPStatusCode") == 409)


def _connection_failure(url: str, error: Exception) -> archiver.ArchiverError:
    reason, step = str(error), "Check the network and AWS_ENDPOINT_URL, and run it again."
    if "Invalid header value" in reason:  # The rest of that message is the value.
        return archiver.UsageError("The AWS credentials hold a line break. Correct them where they are kept.")
    if isinstance(error, exceptions.ProxyConnectionError) or "proxy" in reason.lower():
        step = "Check HTTPS_PROXY and HTTP_PROXY, which for S3 cannot be SOCKS proxies, or add the host to NO_PROXY."
    elif isinstance(error, exceptions.SSLError):
        step = "If a private authority signed its certificate, add that to the system's store or to AWS_CA_BUNDLE."
    return archiver.ArchiverError(f"The connection to {url} failed ({reason}). {step}")


def _next_step(code: str, said: str, writing: bool) -> str:
    if code in _STEP_BY_CODE:
        return _STEP_BY_CODE[code]
    for word, step in _STEP_BY_WORD.items():
        if word in f"{code}{said}".lower().replace(" ", ""):
            return step
    return f"{_CHECKSUMS} {_CONDITIONS}" if writing and code in _UNSUPPORTED else "Run it again."


@contextmanager
def translated(url: str) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        code, details = code_of(error), error.response.get("Error", {})
        message = str(details.get("Message") or "no reason given").rstrip(".")[:300]
        writing = not error.operation_name.startswith(("Get", "Head", "List"))
        step = _next_step(code, f"{message} {details.get('Header', '')}", writing)
        raise archiver.ArchiverError(f"{url} answered {code} ({message}). {step}") from error
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError) as error:
        raise archiver.UsageError(f"No complete AWS credentials were found. {_CREDENTIALS}") from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise _connection_failure(url, error) from error
    except exceptions.BotoCoreError as error:
        raise archiver.UsageError(f"Cannot use {url}: {str(error).rstrip('.')}. Check the AWS settings.") from error
