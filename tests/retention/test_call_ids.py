"""Lists that mix calls and text conversations, whose ids need not be UUIDs."""

import pytest

from archiver.call_ids import parse_call_ids, read_call_ids
from archiver.errors import UsageError

CALL, CONVERSATION = "11111111-aaaa-4bbb-8ccc-dddddddddddd", "conv_Abc123"


@pytest.mark.parametrize(
    "text",
    [
        f"{CONVERSATION}\n{CALL}\n",
        f"Request 2027-014\r\n\r\n{CONVERSATION}\r\n{CALL.upper()}",
        f"call_id;note\n{CONVERSATION};ticket_12\n{CALL};ticket_13",
    ],
)
def test_a_conversations_id_is_read_beside_a_calls(text):
    assert parse_call_ids(text, "ids") == [CONVERSATION, CALL]


@pytest.mark.parametrize("wrong", ["Total", "2027-03-01", "a1111111-aaaa-4bbb-8ccc-ddddddddddOd", "a1111111-aaaa"])
def test_a_word_a_date_or_a_mistyped_uuid_is_no_id(wrong):
    with pytest.raises(UsageError, match="line 2"):
        parse_call_ids(f"{CALL}\n{wrong}", "ids")


def test_a_list_that_is_not_there_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="Check the path"):
        read_call_ids(tmp_path / "none")
