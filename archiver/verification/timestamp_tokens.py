"""Checking one RFC 3161 reply against the certificates that the user trusts."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import rfc3161_client
from asn1crypto import cms, tsp
from cryptography import x509
from cryptography.utils import CryptographyDeprecationWarning

from archiver.errors import ArchiverError, UsageError
from archiver.text_files import read_bytes

_MOST_CERTIFICATE_BYTES = 1 << 20
_SHA256 = "2.16.840.1.101.3.4.2.1"
_UNREADABLE = (ValueError, TypeError, KeyError, OverflowError, x509.InvalidVersion)


class BadTokenError(ArchiverError):
    """Its message goes on from "The token"."""


class Stamp(NamedTuple):
    time: datetime
    authority: str
    """The subject of the certificate that signed it."""


@contextmanager
def _quietly() -> Iterator[None]:
    """cryptography reads a certificate whose serial number is not positive, but its warning would reach cron mail."""
    with warnings.catch_warnings(action="ignore", category=CryptographyDeprecationWarning):
        yield


@_quietly()
def read_certificates(path: Path) -> list[x509.Certificate]:
    """Any number in PEM, or one in DER, as authorities offer them for download."""
    content = read_bytes(path, _MOST_CERTIFICATE_BYTES)
    try:
        if b"-----BEGIN" in content:
            return x509.load_pem_x509_certificates(content)
        return [x509.load_der_x509_certificate(content)]
    except _UNREADABLE:
        raise UsageError(
            f"{path} holds no readable certificate. Name a PEM file of the timestamp authority's root certificates."
        ) from None


@_quietly()
def check_token(token: bytes, digest: str, roots: list[x509.Certificate] | None, nonce: int | None = None) -> Stamp:
    """Raises BadTokenError unless the token is for this SHA-256, and answers the request that had this nonce.

    Its certificates must lead to one of `roots`, and have been valid at the time that it gives. Without `roots`,
    who signed it is not checked, so its time proves nothing.
    """
    try:
        reply = rfc3161_client.decode_timestamp_response(_with_certificates_in_order(token))
        stamped = reply.tst_info
        imprint = stamped.message_imprint
        if (imprint.hash_algorithm.dotted_string, imprint.message.hex()) != (_SHA256, digest):
            raise BadTokenError("is for another hash.")
        if nonce is not None and stamped.nonce != nonce:
            raise BadTokenError("answers another request.")
        if roots is not None:
            rfc3161_client.VerifierBuilder(roots=roots).build().verify(reply, bytes.fromhex(digest))
        return Stamp(stamped.gen_time, _signer_of(reply))
    except rfc3161_client.VerificationError as error:
        raise BadTokenError(f"does not verify against the trusted certificates ({_reason(error)}).") from None
    except _UNREADABLE:
        raise BadTokenError("is not a readable RFC 3161 reply.") from None


def _with_certificates_in_order(token: bytes) -> bytes:
    """rfc3161-client reads only strict DER, and OpenSSL sends this set unsorted. No signature covers it."""
    status = tsp.PKIStatusInfo.load(tsp.TimeStampResp.load(token, strict=True).contents).native
    if status["status"] != "granted":
        reasons = [status["status"], *sorted(status["fail_info"] or [])]
        raise BadTokenError(f"was refused ({', '.join(map(str, reasons))}).")
    reply = tsp.TimeStampResp.load(token)
    signed = reply["time_stamp_token"]["content"]
    if not signed["certificates"]:
        raise BadTokenError("lacks the certificate that signed it.")
    signed["certificates"] = cms.CertificateSet(contents=b"".join(sorted(one.dump() for one in signed["certificates"])))
    return bytes(reply.dump())


def _signer_of(reply: rfc3161_client.TimeStampResponse) -> str:
    [signer] = reply.signed_data.signer_infos
    for certificate in map(x509.load_der_x509_certificate, reply.signed_data.certificates):
        if (certificate.issuer, certificate.serial_number) == (signer.issuer, signer.serial_number):
            return certificate.subject.rfc4514_string()
    raise BadTokenError("lacks the certificate that signed it.")


def _reason(error: Exception) -> str:
    """OpenSSL's own few words, out of a dump of its error stack."""
    found = re.search(r'Verify error: ?([^"]+)"', str(error)) or re.search(r'reason: "([^"]+)"', str(error))
    return found[1] if found else str(error).rstrip(".")
