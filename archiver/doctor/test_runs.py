"""Tests of what capture infers about definitions, test runs and corrections."""

from archiver.bland.api import MOST_REVISIONS
from archiver.doctor.findings import Finding, confirmed, contradicted, untested
from archiver.doctor.survey import Seen, Survey, correction_count, texts
from archiver.text import plural

_VERSIONS_PER_PAGE = 25
_NEEDS_TWO = "No answer was found that had been corrected twice. Run this again when there is one."


def _corrections_in(rows: list[Seen]) -> list[Seen]:
    return [annotation for row in rows for annotation in row.children("annotations")]


def _revision_numbers(annotations: list[Seen]) -> list[int]:
    return [annotation.get(int, "revision") or 0 for annotation in annotations]


async def count_is_of_revisions(survey: Survey) -> Finding:
    can_tell = False
    for whole in survey.whole_runs:
        revisions = _revision_numbers(_corrections_in(whole.rows))
        count = correction_count(whole.run)
        if (count or 0) != sum(revisions):
            return contradicted(
                f"A test run's correctionCount is {'absent' if count is None else count}, but it has "
                f"{plural(sum(revisions), 'revision')} in {plural(len(revisions), 'cell')}. "
                "A new correction could go unnoticed until the next `snapshot --full`.",
            )
        can_tell |= sum(revisions) > len(revisions)
    if not can_tell:
        return untested(_NEEDS_TWO)
    return confirmed("correctionCount counts revisions, and not corrected cells.")


async def history_has_every_revision(survey: Survey) -> Finding:
    history = survey.found("annotation")
    in_rows = max(_revision_numbers(_corrections_in(survey.found("test_row"))), default=0)
    if "annotation" not in survey.seen or in_rows < 2:
        return untested(_NEEDS_TWO)
    numbers = _revision_numbers(history)
    newest = max([in_rows, *numbers])
    if sorted(numbers, reverse=True)[:MOST_REVISIONS] != list(range(newest, 0, -1)[:MOST_REVISIONS]):
        return contradicted(
            f"A cell's history does not have its newest {MOST_REVISIONS} revisions, numbered from 1. "
            "Those that it lacks will show as not captured.",
        )
    originals = [annotation.fields.get("originalResult") for annotation in history]
    if any(original != originals[0] for original in originals):
        return contradicted("originalResult differs between a cell's revisions, so engine_value would be wrong.")
    return confirmed("A cell's history has each revision, and each repeats the engine's own answer.")


async def reviewer_is_a_member(survey: Survey) -> Finding:
    corrections = _corrections_in(survey.found("test_row"))
    reviewers = {annotation.get(str, "createdBy") for annotation in corrections + survey.found("annotation")} - {None}
    if "member" not in survey.seen:
        return untested("The members were not read.")
    if not reviewers:
        return untested("No correction was found that says who made it.")
    known = reviewers & {member.get(str, "user_id") for member in survey.found("member")}
    counted = f"createdBy is a member's user_id for {len(known)} of {plural(len(reviewers), 'reviewer')}."
    if not known:
        return contradicted(f"{counted} Unless they have all left, the trail will lack names.")
    return confirmed(counted + (" The rest may have left." if known != reviewers else ""))


async def case_count_is_of_rows(survey: Survey) -> Finding:
    finished = [whole for whole in survey.whole_runs if whole.run.get(str, "status") == "complete" and whole.rows]
    if not finished:
        return untested("No complete test run was read.")
    for whole in finished:
        count, calls = whole.run.get(int, "summary", "caseCount"), set(texts(whole.rows, "callId"))
        if count != len(calls):
            return contradicted(
                f"A test run's caseCount is {'absent' if count is None else count}, but its pages have "
                f"{plural(len(calls), 'call')}. Such a run will show as a gap."
            )
    return confirmed("A test run's pages have as many calls as its caseCount says.")


async def versions_are_consecutive(survey: Survey) -> Finding:
    numbers = [version.get(int, "versionNumber") or 0 for version in survey.found("disposition_version")]
    if not numbers:
        return untested("No published version was read.")
    is_only_page = len(numbers) < _VERSIONS_PER_PAGE
    if numbers != list(range(numbers[0], numbers[0] - len(numbers), -1)) or (is_only_page and numbers[-1] != 1):
        return contradicted("Versions are not listed newest first and numbered from 1 without holes.")
    return confirmed("Versions are listed newest first, and numbered without holes.")
