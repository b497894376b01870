"""how-to-verify.txt, which says only what holds of the bundle that it is in."""

import shlex

from archiver.store.entries import Entry
from archiver.verification.bundle import layout
from archiver.verification.timestamps import openssl_line

_SIGNATURE = """\
How to verify this bundle
=========================

You need the archive's allowed_signers file. Get it from the archive's owner by
some way other than this bundle: a key that travels with what it signs proves
nothing. Put it beside the bundle's folder, then run this inside that folder:

    ssh-keygen -Y verify -f ../allowed_signers -I archiver -n archiver-export -s {signature} < {tags}
    sha256sum --strict --check {tags}
    sha256sum --strict --check {manifest}

The first must print "Good", and the others "OK" for every file. That proves
that the holder of the signing key made this bundle, and that no file named in
the two manifests has changed since. A file that they do not name is not covered.

Checking the rows against the log
---------------------------------
With archiver installed, and nothing but this bundle and the signers:

    archiver verify . --signers ../allowed_signers
"""
_SHOWN = """
proofs.jsonl holds each cited record as it was stored, its salt, and its Merkle
path to a signed entry in log/. The command follows each path, works the rows out
again from those records, and compares every column with {table}.jsonl
and {table}.csv. It names whatever rests on the bundle's signature alone.
"""
_WITHHELD = """
This bundle is redacted, and the records behind its rows are withheld.
withheld.jsonl has only the salted hash of each, and its Merkle path to a signed
entry in log/. That proves that the record was stored in the snapshot that its
row gives. It does NOT prove that the row says what the record says. For that,
ask for a bundle of the call without redaction, and compare the two.
"""
_CHECKPOINT = """
The key's holder could write a whole history afresh, and sign it. If you kept a
checkpoint, add --against and its file. log.gz has the entries that lead from
the records to it, if it is of this snapshot or the bundle was made for it.
"""
_TIMESTAMP = """
Checking the timestamp
----------------------
An outside authority stamped a log entry that these records lead to, so they
existed by the token's time. Get the authority's root certificate from the
authority, and put it beside the bundle's folder as tsa-root.pem:

    {verify}
    openssl ts -reply -in {token} -text

The first must print "OK", and the second shows the time. That the records lead
to that entry is checked by `archiver verify` with --timestamp-certificates.
"""
_SAMPLE = """
Drawing the sample again
------------------------
population.txt has an identity for each row that matched the filters. A row's
rank is the SHA-256 of the seed, a colon and its identity. This prints the
identities of the lowest {size:,}, which must be those of the rows in this bundle:

    seed={seed}; while read -r id; do echo "$(printf %s "$seed:$id" | sha256sum) $id"; done < {population} | sort | head -n {size} | cut -c 69-

A row's identity is {identity}.
`archiver verify` makes the same draw. Check that the seed is the one you chose.
"""  # noqa: E501
_IDENTITIES = {
    "audit_trail": "its record_hash, or else the SHA-256 of\n{archive}/test_run_id/call_id/value_id/revision",
    "production_results": "the SHA-256 of\n{archive}/record_seq/call_id/disposition_id/value_id",
}
_LIMITS = """
What none of this proves
------------------------
- That Bland said these things. Bland does not sign its answers; this is the
  archiver's record of them, dated by the archiver's own clock.
- That nothing is left out: a row, a later version of one, or a later name of
  an agent or a reviewer.
- What cover.txt says of coverage and counts. `archiver verify` of the whole
  archive, and its `coverage` view, can bear that out.
"""


def instructions(info: layout.Info, stamp: Entry | None) -> str:
    parts = [_SIGNATURE.format(signature=layout.SIGNATURE, tags=layout.TAG_MANIFEST, manifest=layout.MANIFEST)]
    parts += [_WITHHELD if "text" in info.redacted else _SHOWN.format(table=info.table), _CHECKPOINT]
    if stamp:
        line = openssl_line(stamp, layout.TIMESTAMP, layout.entry_file(stamp.number - 1))
        parts.append(_TIMESTAMP.format(verify=line.replace("tsa-root", "../tsa-root"), token=layout.TIMESTAMP))
    if info.sample:
        identity = _IDENTITIES[info.table].format(archive=info.archive)
        seed = shlex.quote(info.seed)
        parts.append(_SAMPLE.format(size=info.sample, seed=seed, population=layout.POPULATION, identity=identity))
    return "".join([*parts, _LIMITS])
