"""A reviewer's name and email go, and their corrections stay."""

import shutil

import pytest

from tests.retention.conftest import hold, release
from tests.retention.test_erase import files_holding


@pytest.fixture
def reviewer(corrected, org, seeded):
    """They have had two names and two emails."""
    for name in ("Maidenname", "Marriedname"):
        org.members[seeded.reviewers[0]].update(last_name=name, member_email=f"{name.lower()}@example.com")
        corrected.snapshot()
    return seeded.reviewers[0]


def erase(member, reason="They have left."):
    return "erase", "--member", member, "--reason", reason, "--yes"


def assert_gone(project):
    for text in ("Maidenname", "Marriedname", "maidenname@", "marriedname@"):
        assert files_holding(project.archive, text) == []


def test_every_name_and_email_goes_for_good_and_corrections_keep_the_id(corrected, org, seeded, reviewer, tmp_path):
    (tmp_path / "checkpoint").write_text(corrected.run("checkpoint").stdout)
    assert "Would erase" in corrected.run("erase", "--member", reviewer).stdout
    receipt = corrected.run(*erase(" MaidenName@Example.com")).stdout
    assert reviewer in receipt and "aidenname" not in receipt.lower()
    org.correct(*seeded.cell, by=reviewer)
    corrected.snapshot("--full")
    assert_gone(corrected)
    trail = corrected.sql("SELECT created_by, created_by_name, created_by_email, captured FROM audit_trail")
    assert trail == 5 * [{"created_by": reviewer, "created_by_name": None, "created_by_email": None, "captured": True}]
    assert corrected.column("SELECT user_id FROM members WHERE missing_since IS NULL") == seeded.reviewers[1:]
    assert corrected.sql("SELECT user_id, erased_records FROM member_erasures") == [
        {"user_id": reviewer, "erased_records": 3}
    ]
    assert corrected.sql("FROM erasures") == []
    assert "erased before" in corrected.run(*erase(reviewer)).stdout
    corrected.run("verify", "--against", tmp_path / "checkpoint")


def test_text_that_names_them_is_listed(corrected, org, seeded, reviewer):
    org.correct(*seeded.cell, explanation="As Reviewer Marriedname said.", by=seeded.reviewers[1])
    corrected.snapshot()
    naming = "SELECT record_seq, kind FROM records WHERE contains(body, 'Marriedname') ORDER BY 1"
    assert corrected.json(*erase(reviewer))["mentioned_in"] == corrected.sql(naming) != []


def test_a_hold_on_a_call_that_they_corrected_keeps_them(corrected, seeded, reviewer):
    hold(corrected, "Theirs", "--call", seeded.calls[0])
    hold(corrected, "Another", "--call", seeded.calls[5])
    assert "'Theirs'" in corrected.run(*erase(reviewer), code=1).stderr
    release(corrected, "Theirs")
    corrected.run(*erase(reviewer))


def test_the_receipt_erases_them_from_an_older_backup(corrected, reviewer, tmp_path):
    backup = shutil.copytree(corrected.archive, tmp_path / "backup")
    (tmp_path / "receipt").write_text(corrected.run(*erase(reviewer), "--json").stdout)
    shutil.rmtree(corrected.archive)
    shutil.copytree(backup, corrected.archive)
    corrected.run("erase", "--receipt", tmp_path / "receipt", "--yes")
    assert_gone(corrected)


def test_an_unknown_or_shared_email_or_a_reason_that_names_them_is_refused(corrected, org, seeded, reviewer):
    for unknown in ("nobody@example.com", "", seeded.calls[0]):
        assert "has no member" in corrected.run(*erase(unknown), code=2).stderr
    assert "Reword" in corrected.run(*erase(reviewer, "reviewer marriedname left"), code=2).stderr
    org.members[seeded.reviewers[1]]["member_email"] = "maidenname@example.com"
    corrected.snapshot()
    assert "by its id" in corrected.run(*erase("maidenname@example.com"), code=2).stderr
