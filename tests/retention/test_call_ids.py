"""Lists that mix calls and text conversations, whose ids need not be UUIDs."""

from random import Random
from uuid import UUID

import pytest

from archiver.call_ids import mentioned_ids, parse_call_ids, read_call_ids
from archiver.errors import UsageError

CALL, CONVERSATION = "11111111-aaaa-4bbb-8ccc-dddddddddddd", "conv_Abc123"
OTHER = "22222222-aaaa-4bbb-8ccc-dddddddddddd"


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


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (f"call_id;note\n{CONVERSATION};x\nconv_99zz;y", [CONVERSATION, "conv_99zz"]),
        (f"note\tCall ID\nx, y\t{CONVERSATION}", [CONVERSATION]),
        (f"note;call_id\n{OTHER}, too;{CALL}", [CALL]),
        (f"{CONVERSATION},\n{CALL},\n", [CONVERSATION, CALL]),
        (f"Calls of agent {OTHER}\ncall_id\n{CALL}", [CALL]),
        (f"id,agent_id,call_length\n{CALL},{OTHER},2", [CALL]),
        (f"Call UUID,ticket\n{CALL},ticket_12", [CALL]),
        (f'call_id,note\n"{CALL}","two\nlines" \n"{OTHER}",5" disk', [CALL, OTHER]),
    ],
)
def test_the_ids_are_taken_from_the_right_cells(text, ids):
    assert parse_call_ids(text, "ids") == ids


@pytest.mark.parametrize(
    ("text", "named"),
    [
        *((f"{first}\n{OTHER}", "line 1") for first in (f"{CALL}.", f"{CALL} # hers", f"- {CALL}", CALL[:18])),
        (CALL.replace("-", "\N{EN DASH}") + f"\n{OTHER}", "line 1"),
        (f"{CALL},{OTHER[:-1]}", "which column"),
        (f"{CONVERSATION},{CALL}", "which column"),
        (f"{CONVERSATION} conv_99zz\n{CALL}", "which column"),
        (f"Id,Call UUID\n{OTHER},{CALL}", "which column"),
        (f"n,call_id\n1,{CALL}\n{OTHER}", "line 3: the id is not in column 2"),
        (f'call_id,note\n{CALL},"she said\n{OTHER},x', "line 2: a quote"),
    ],
)
def test_no_id_is_passed_over_or_taken_from_another_column_in_silence(text, named):
    with pytest.raises(UsageError, match=named):
        parse_call_ids(text, "ids")


def test_a_folder_is_not_called_a_wrong_path(tmp_path):
    with pytest.raises(UsageError, match="Name a file, not a folder"):
        read_call_ids(tmp_path)


def test_an_id_is_found_in_text_whatever_stands_beside_it():
    random = Random(3)
    for _ in range(300):
        uuid = str(UUID(int=random.getrandbits(128)))
        other = f"conv_{random.randrange(10**6)}"
        words = [random.choice([uuid, uuid.upper(), f"call-{uuid}", f"{uuid}s"]), other, "plain", "2026-01-02", "B2"]
        random.shuffle(words)
        text = "".join(word + random.choice([" ", "\n", '"', "é", "/", "\N{EM DASH}", "\ud83d"]) for word in words)
        assert mentioned_ids(text) == {uuid, other}
