"""Destroying calls and members' identities, on the record.

An `ErasurePlan` only reads, so a preview is a plan that is not carried out. Carrying it out is one entry.
Whichever writer comes next finishes what a kill after that entry leaves undone.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec

from archiver import ranges
from archiver.call_ids import owners_of_unreadable
from archiver.errors import HOW_TO_REPAIR, CheckFailedError, DamagedFileError, UsageError
from archiver.ranges import Ranges
from archiver.repository.repository import Repository
from archiver.retention.attribution import Attribution, refuse_call_ids_in
from archiver.retention.call_records import CallRecords, Found, Unreadable, find_call_records
from archiver.retention.holds import Holds
from archiver.retention.members import Member, calls_corrected_by, find_member, mentions_of
from archiver.retention.receipt import ErasedCall, ErasedMember, Mention, Receipt
from archiver.retention.search import Progress, Search
from archiver.store.entries import call_digest
from archiver.store.record_files import read_subjects
from archiver.store.records import Draft, Record


class ErasurePlan:
    def __init__(self, search: Search, who: Attribution) -> None:
        self._search = search
        self._who = who
        self._holds = Holds(search)
        self._drafts: list[Draft] = []
        self._unread: Ranges = []
        self._mentions: set[Mention] = set()
        self._receipt = Receipt(search.log.head.archive, False, *who)
        self.held: dict[str, list[str]] = defaultdict(list)
        """The ids of what each hold keeps."""
        self.not_stored: list[str] = []
        """Calls that the archive has nothing of, which are only kept from being captured."""

    def add_calls(self, typed: Collection[str], listed: Collection[str]) -> None:
        """An id that was typed must be known. A list may have others too, such as a person's newest call."""
        archive_id = self._search.log.head.archive
        known = self._add_calls({call_digest(archive_id, call_id): call_id for call_id in [*typed, *listed]})
        unknown = [call_id for call_id in typed if call_id not in known]
        if not unknown and known:
            return
        what = f"call {unknown[0]!r}" if unknown else "any call in the list"
        if damage := self._search.unknown_damage():
            raise CheckFailedError(f"{damage[0]} Only it may hold {what}, so nothing was erased. {HOW_TO_REPAIR}")
        why = ", unless it has expired" if "expiry" in self._search.log.head.features else ""
        raise UsageError(f"The archive holds nothing of {what}, so nothing was erased. Check the id{why}.")

    def add_member(self, id_or_email: str) -> None:
        member = find_member(self._search, id_or_email)
        if not member.is_known:
            raise UsageError(
                f"The archive has no member with the id or email {id_or_email!r}, so nothing was erased. "
                "See `archiver sql 'FROM members'`. One who was erased before is known only by id."
            )
        self._add_member(member)

    def add_receipt(self, earlier: Receipt) -> None:
        """A digest cannot be turned back into an id, so every stored call's id is tried against them."""
        calls: dict[str, str | None] = dict.fromkeys(call.call_digest for call in earlier.calls)
        for call_id in self._every_call_id() if calls else ():
            if (digest := call_digest(earlier.archive, call_id)) in calls:
                calls[digest] = call_id
        self._add_calls(calls)
        for member in earlier.members:
            self._add_member(find_member(self._search, member.user_id))

    @property
    def reaches_anything(self) -> bool:
        """False if holds keep all that was asked for."""
        return bool(self._receipt.calls or self._receipt.members or not self.held)

    def preview(self) -> Receipt:
        destroyed = {seq for call in self._receipt.calls for seq in call.record_seqs}
        return msgspec.structs.replace(
            self._receipt,
            held={name: len(ids) for name, ids in self.held.items()},
            mentioned_in=sorted(mention for mention in self._mentions if mention.record_seq not in destroyed),
            damaged_files=sorted(file.path for file in self._search.damage),
        )

    def carry_out(self, repository: Repository, progress: Progress) -> Receipt:
        receipt = self.preview()
        receipt.erased = True
        if self._drafts:
            entry = repository.erase(self._drafts, partial(progress, "Writing record files again"), self._unread)
            receipt.entry, receipt.entry_hash = entry.number, repository.log.hash(entry.number)
            receipt.erased_at = entry.time
        return receipt

    def _add_calls(self, ids_by_digest: dict[str, Any]) -> set[str]:
        """An id is None if only its digest is known. Returns the ids that are surely those of calls."""
        search, call_ids = self._search, list(filter(None, ids_by_digest.values()))
        erased_before = self._earlier("erasure", ids_by_digest)
        refuse_call_ids_in(self._who, search, (call_id for call_id in call_ids if len(call_id) > 5))
        calls = find_call_records(search, call_ids)
        kept_for_others = self._held_among_others(calls)
        self._holds.refuse_if_unreadable()
        known = search.calls_in_damaged_files(call_ids)
        for digest, call_id in ids_by_digest.items():
            call, earlier = calls.get(call_id) or CallRecords(""), erased_before.get(digest)
            if call.is_known or earlier:
                known.add(call_id)
            if (call.is_known or not earlier) and (names := self._holds.on(call)):
                for name in names:
                    self.held[name].append(call_id or f"with the digest {digest}")
                continue
            if call_id and call_id not in known:
                self.not_stored.append(call_id)
            self._add_call(digest, call, earlier, kept_for_others)
        return known

    def _add_call(self, digest: str, call: CallRecords, earlier: Record | None, kept: set[int]) -> None:
        # Text that only looks like an id must not take unreadable records with it.
        items: list[Unreadable] = call.unreadable if call.is_known or earlier else []
        shared = [record for item in items if item.records[0].seq not in kept for record in item.records]
        records = sorted({record.seq: record for record in [*call.records, *shared]}.values(), key=lambda r: r.seq)
        mentions = [Mention(seq, kind) for seq, kind in call.mentions]
        mentions += [Mention(item.records[0].seq, "unreadable") for item in items if item.records[0].seq in kept]
        self._mentions.update(mentions)
        kinds, seqs = dict(Counter(record.kind for record in records)), [record.seq for record in records]
        self._receipt.calls.append(ErasedCall(digest, kinds, seqs, len(mentions), bool(earlier and not records)))
        if records or not earlier:
            totals = {"rows": _rows(call), "revisions": _revisions(call)}
            self._explain("erasure", digest, records, earlier, totals)

    def _held_among_others(self, calls: dict[str, CallRecords]) -> set[int]:
        """The numbers of the unreadable records that also name a held call."""
        items = {item.records[0].seq: item for call in calls.values() for item in call.unreadable}
        ids = {id_ for item in items.values() for id_ in item.ids} if self._holds.in_force else set()
        named = find_call_records(self._search, ids).values()
        held = {call.call_id for call in named if call.is_known and self._holds.on(call)}
        return {seq for seq, item in items.items() if item.ids & held}

    def _add_member(self, member: Member) -> None:
        """Who made a correction is part of the evidence about a call, so a hold on that call keeps them too."""
        search, words = self._search, " ".join(self._who).casefold()
        earlier = self._earlier("member_erasure", [member.key]).get(member.key)
        refuse_call_ids_in(self._who, search)
        if any(identity in words for identity in member.identities):
            raise UsageError("The reason is kept for ever, so it must not hold the member's name or email. Reword it.")
        corrected = (
            calls_corrected_by(search, member) if self._holds.in_force and (member.records or not earlier) else []
        )
        names = {name for call in find_call_records(search, corrected).values() for name in self._holds.on(call)}
        self._holds.refuse_if_unreadable()
        for name in sorted(names):
            self.held[name].append(member.user_id)
        if names:
            return
        self._mentions.update(Mention(record.seq, record.kind) for record in mentions_of(search, member))
        seqs = [record.seq for record in member.records]
        self._receipt.members.append(ErasedMember(member.user_id, seqs, bool(earlier and not seqs)))
        if seqs or not earlier:
            self._explain("member_erasure", member.key, member.records, earlier, {"user_id": member.user_id})

    def _earlier(self, kind: str, keys: Collection[str]) -> dict[str, Record]:
        """A new record has to name the one before it, or else the entry must say that it could not be read."""
        damage_before, self._search.damage = self._search.damage, {}
        earlier = self._search.newest_versions(kind, keys)
        self._unread += self._search.damaged_records()
        self._search.damage |= damage_before
        return earlier

    def _explain(
        self, kind: str, key: str, records: Collection[Found | Record], earlier: Record | None, facts: dict[str, Any]
    ) -> None:
        body = {
            "erased_by": self._who.by,
            "login": self._who.login,
            "reason": self._who.reason,
            "record_hashes": [record.hash.hex() for record in records],
            "record_ranges": ranges.of(record.seq for record in records),
        }
        self._drafts.append(
            Draft(kind, key, msgspec.json.encode(body | facts), replaces=earlier.seq if earlier else None)
        )

    def _every_call_id(self) -> Iterable[str]:
        for file in self._search.files:
            try:
                yield from read_subjects(self._search.log.root, file)
            except DamagedFileError as error:
                self._search.damage[file] = error
        for record in self._search.of_kinds("unreadable"):
            yield from owners_of_unreadable(record.body)


# An erasure record stands in for the call's test rows and revisions, so that totals still add up.


def _rows(call: CallRecords) -> list[dict[str, Any]]:
    return [
        {"test_run_id": first.context["test_run_id"], "missing": last.missing, "snapshot": first.snapshot}
        for first, last in call.versions("test_row")
    ]


def _revisions(call: CallRecords) -> list[dict[str, Any]]:
    """One for each row of the audit trail: each stored revision, and the uncaptured ones just before it."""
    revisions = []
    for number, first, last, uncaptured in call.revisions():
        shared: dict[str, Any] = {name: first.context[name] for name in ("test_run_id", "agent_id", "disposition_id")}
        shared |= {"missing": last.missing, "snapshot": first.snapshot}
        revisions += [shared | {"revision": lost, "created_at": None, "record_hash": None} for lost in uncaptured]
        facts = {"revision": number, "created_at": _created_at(first), "record_hash": first.hash.hex()}
        revisions.append(shared | facts)
    return revisions


def _created_at(annotation: Found) -> datetime | None:
    """From the parsed time, since whatever else a malformed field holds must not outlive the erasure."""
    try:
        return datetime.fromtimestamp(annotation.times[0], UTC) if annotation.times else None
    except ValueError, OverflowError:
        return None
