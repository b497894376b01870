"""The verdict on who signed."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from archiver.store.signers import Signer, is_trusted
from archiver.store.signing import fingerprint
from archiver.times import format_time
from archiver.verification.report import Verdict


class Signed(NamedTuple):
    name: str
    key: str
    namespace: str
    time: datetime


def check_signers(signed: Iterable[Signed], signers: list[Signer] | None) -> Verdict:
    verdict = Verdict()
    keys: dict[str, bool] = {}
    for name, key, namespace, time in signed:
        if keys.setdefault(key, True) and signers is not None and not is_trusted(signers, key, namespace, time):
            keys[key] = False
            verdict.fail(f"{name} is signed by {fingerprint(key)}, which is not a trusted signer.")
            if any(signer.key == key and not signer.passed_over for signer in signers):
                verdict.notes.append(f"That key is listed, but not for {namespace} at {format_time(time)}.")
    verdict.notes += [signer.passed_over for signer in signers or [] if signer.passed_over and signer.key in keys]
    verdict.facts["keys"] = [fingerprint(key) for key in keys]
    named = ", ".join(verdict.facts["keys"])
    if signers is None:
        return verdict.could_not_check(
            f"There is no key to check against, so anyone could have signed. Give --signers. It names {named}."
        )
    return verdict.conclude(f"Signed by the trusted {'keys' if len(keys) > 1 else 'key'} {named}.")
