"""From a phone number to that person's calls, and to nobody else's."""

import duckdb
import pytest

from archiver.demo import faults
from archiver.retention.phone_numbers import PhoneNumber
from tests.retention.conftest import stored_calls
from tests.retention.test_erase import files_holding

NUMBER = "+13125550142"  # The simulator's own numbers are all in another area.


@pytest.fixture
def theirs(org, seeded):
    calls = seeded.calls[2:6]
    for call, side, spelling in zip(
        calls, ["from", "to", "to", "from"], [NUMBER, "3125550142", "13125550142", "(312) 555-0142"], strict=True
    ):
        org.calls[call][side] = spelling
    conversation, _ = (org.add_conversation(seeded.agent, name) for name in ("conv_abc123", "conv_abc456"))
    org.conversations[conversation]["user_number"] = NUMBER
    return {*calls, conversation}


def find(project, number=NUMBER, code=0):
    return project.run("find", "--phone", number, code=code)


def test_it_finds_both_directions_and_conversations_under_any_spelling(project, theirs):
    for typed in (NUMBER, "(312) 555-0142", "1-312-555-0142", "001 312 555 0142", "\u202a+1 312.555.0142\u202c"):
        assert sorted(find(project, typed).stdout.split()) == sorted(theirs)
    result = project.run("find", "--phone", "-", stdin=f"{NUMBER}\r\n")
    assert set(result.stdout.split()) == theirs and "deleted cannot be found" in result.stderr


@pytest.mark.parametrize("has_total", [True, False])
def test_an_ignored_filter_selects_nobody_else_and_costs_one_pass(project, org, api, seeded, theirs, has_total):
    [last] = org.add_calls(seeded.agent, 2100)[-1:]
    org.calls[last]["to"] = "+1 (312) 555 0142"
    api.ignore_call_filters, api.omit_total_count = True, not has_total
    assert set(find(project).stdout.split()) == theirs | {last}
    assert 0 < sum("/v1/calls" in request for request in api.requests) <= 5


def test_rows_whose_number_cannot_be_checked_are_an_error(project, api, theirs):
    api.rewrite = lambda request, body: body.replace(b'"from":', b'"a":').replace(b'"to":', b'"b":')
    result = find(project, code=1)
    assert result.stdout == "" and "without their phone numbers" in result.stderr


def test_conversations_that_were_not_searched_are_said_so(project, org, api, theirs):
    org.sms_enabled = False
    assert "not searched" in find(project).stderr
    org.sms_enabled = True
    refusal = faults.failure(403, "INSUFFICIENT_SCOPE", f"No access to {NUMBER}")
    api.intercept = lambda request: refusal if "sms" in request.path else None
    result = find(project, code=3)
    assert len(result.stdout.split()) == 4 and "could not be searched" in result.stderr and NUMBER not in result.stderr


def test_its_output_feeds_the_other_commands_and_the_number_is_stored_nowhere(project, theirs):
    project.snapshot()
    found = project.run("--verbose", "find", "--phone", NUMBER)
    assert "5550142" not in found.stderr
    project.run("hold", "add", "Preview", "--call-ids", "-", "--reason", "Why", stdin=found.stdout)
    access = project.directory / "access"
    project.run("export", "parquet", "--all", "--call-ids", "-", "--output", access, stdin=found.stdout)
    before = stored_calls(project)
    exported = duckdb.sql(f"SELECT DISTINCT subject FROM '{access}/records/**/*.parquet' WHERE subject NOT NULL")
    assert {subject for (subject,) in exported.fetchall()} == before & theirs
    project.run("erase", "--call-ids", "-", "--reason", "Asked to", "--yes", stdin=found.stdout)
    assert stored_calls(project) == before - theirs != before
    assert files_holding(project.directory, "5550142") == []


def test_a_part_of_a_number_is_refused_before_any_request(project, api):
    for wrong in ("555-0142", "", "020 7946 0123", "+1312", "nobody"):
        assert "country code" in find(project, wrong, code=2).stderr
    assert not api.requests


@pytest.mark.parametrize(
    ("number", "written", "is_same"),
    [
        ("+44 (0)20 7946 0123", "+442079460123", True),
        ("+442079460123", "020 7946 0123", True),
        ("+442079460123", "442079460123", True),
        ("+442079460123", "whatsapp:+442079460123", True),
        ("+443125550142", "3125550142", False),
        (NUMBER, "+443125550142", False),
        (NUMBER, "5550142", False),
        (NUMBER, None, False),
    ],
)
def test_a_row_matches_only_the_whole_number(number, written, is_same):
    assert PhoneNumber(number).is_written_as(written) == is_same
