"""One call goes, everything else stays, and the evidence still holds."""

import os
import shutil

import pyarrow.parquet as pq
import pytest

import archiver
from archiver.repository import repository
from archiver.store.log import Log
from tests.sabotage import run_killed, steps_to_try

MARKER = "MARKER-7f3a"


@pytest.fixture
def call(corrected, org, api, seeded, monkeypatch):
    """A call with the marker in several versions of every kind of record, some in packed and retired files."""
    monkeypatch.setattr(repository, "_MOST_SMALL_FILES", 3)
    call = seeded.calls[0]
    org.test_runs[seeded.run]["population"] = {"kind": "sample"}
    api.rewrite = lambda request, body: (
        body.replace(b'"runs":[', b'"runs":[{"callId":"%s","x":"%s"},' % (call.encode(), MARKER.encode()))
        if request.path.endswith("call-runs")
        else body
    )
    for number in range(2):
        org.rows[seeded.run][0]["results"][0]["rationale"] = f"{MARKER} {number}"
        org.production_runs[call, seeded.disposition]["name"] = f"{MARKER} {number}"
        for _ in range(52 if number else 1):
            org.correct(*seeded.cell, MARKER, explanation=MARKER)
        corrected.snapshot("--full")
    return call


def erase(call):
    return "erase", "--call", call, "--reason", "The caller asked.", "--by", "privacy desk", "--yes"


def files_holding(root, text):
    found = []
    for path in filter(lambda path: path.is_file(), root.rglob("*")):
        decoded = str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else ""
        if text.encode() in path.read_bytes() or text in decoded:
            found.append(path)
    return found


def other_rows(project, call):
    with archiver.open_archive(project.archive) as archive:
        names = [name for name in archive.tables() if "call_id" in archive.sql(f"FROM {name}").columns]
        return {name: archive.sql(f"FROM {name} WHERE call_id <> '{call}' ORDER BY ALL").fetchall() for name in names}


def test_without_yes_it_only_shows_what_would_go(corrected, call):
    shown = corrected.run("erase", "--call", call.upper()).stdout
    assert "Would erase" in shown and "annotation" in shown and "Nothing was changed" in shown
    assert corrected.sql("FROM erasures") == []


def test_the_call_is_in_no_file_and_every_other_row_is_unchanged(corrected, call, tmp_path):
    (tmp_path / "checkpoint").write_text(corrected.run("checkpoint").stdout)
    before, rows = other_rows(corrected, call), corrected.column("SELECT count(*) FROM audit_trail")
    hashes = corrected.column(f"SELECT record_hash FROM records WHERE subject = '{call}' OR kind = 'unreadable'")
    assert len(files_holding(corrected.archive, MARKER)) > 5

    receipt = corrected.run(*erase(call)).stdout
    assert all(word in receipt for word in ("Exports", "Mirrors", "Backups", "privacy desk"))
    for _ in range(2):
        assert files_holding(corrected.archive, MARKER) == []
        assert corrected.column(f"SELECT DISTINCT kind FROM records WHERE contains(key || body, '{call}')") in (
            [],
            ["test_run"],
        )
        assert other_rows(corrected, call) == before
        corrected.run("verify", "--against", tmp_path / "checkpoint")
        assert corrected.snapshot("--full")["counts"]["new"] == 0
        corrected.run("snapshot", "--call-ids", "-", stdin=call)

    [erasure] = corrected.sql("FROM erasures")
    assert (erasure["erased_by"], erasure["reason"]) == ("privacy desk", "The caller asked.")
    assert (
        set(hashes)
        <= set(erasure["record_hashes"])
        == set(corrected.column("SELECT record_hash FROM records WHERE erased"))
    )
    assert corrected.column("SELECT count(*) FROM audit_trail") == rows
    assert corrected.sql("SELECT erased_rows, erased_revisions, reconciles FROM reconciliation") == [
        {"erased_rows": 1, "erased_revisions": 55, "reconciles": True}
    ]
    assert corrected.column("SELECT erased FROM audit_trail ORDER BY 1", at=2) == [False, True]
    assert corrected.open_gaps() == []
    assert "erased before" in corrected.run(*erase(call)).stdout


def test_an_erasure_that_is_killed_is_finished_by_the_next_writer(corrected, call, tmp_path, soak):
    saved = shutil.copytree(corrected.archive, tmp_path / "saved")
    outcomes = set()
    for step in steps_to_try(corrected, *erase(call), soak=soak):
        shutil.rmtree(corrected.archive)
        shutil.copytree(saved, corrected.archive)
        run_killed(corrected, step, *erase(call))
        corrected.run("verify")
        committed = bool(corrected.sql("FROM erasures"))
        outcomes.add(committed)
        assert bool(corrected.sql(f"FROM test_rows WHERE call_id = '{call}'")) != committed
        corrected.run(*(["snapshot"] if committed else erase(call)))
        assert files_holding(corrected.archive, MARKER) == []
        corrected.run("verify")
    assert outcomes == {False, True}


def test_several_calls_go_in_one_entry(corrected, seeded):
    corrected.run(*erase(seeded.calls[0]), "--call", seeded.calls[1], "--call", seeded.calls[1])
    assert corrected.column("SELECT count(*) FROM erasures") == [2]
    assert corrected.column("SELECT count(*) FROM audit_trail WHERE erased") == [4]
    corrected.run("verify")


def test_a_mistyped_id_or_a_bad_reason_erases_nothing(corrected, seeded):
    call = seeded.calls[0]
    for wrong in (call[:-1], "", "-"):
        assert "Check the id" in corrected.run(*erase(wrong), code=2).stderr
    assert "--reason" in corrected.run("erase", "--call", call, "--yes", code=2).stderr
    assert "Reword" in corrected.run("erase", "--call", call, "--reason", f"about {call}", "--yes", code=2).stderr
    assert corrected.sql("FROM erasures") == []


def test_only_a_whole_id_of_a_call_erases_anything(corrected, seeded, call):
    for wrong in (call[:-1], call[1:], call[:8], "callId", MARKER, seeded.agent, seeded.run):
        assert "Check the id" in corrected.run(*erase(wrong), code=2).stderr
    assert corrected.column("SELECT count(*) FROM records WHERE erased") == [0]


def test_a_call_that_is_known_only_from_bytes_that_are_not_utf8_is_erased(project, api, seeded):
    call = "12345678-aaaa-4bbb-8ccc-dddddddddddd"
    item = b'"runs":[{"callId":"%s","x":"\xff"},' % call.encode()
    api.rewrite = lambda request, body: body.replace(b'"runs":[', item) if "call-runs" in request.path else body
    project.snapshot()
    project.run(*erase(call))
    project.snapshot("--full")
    assert project.column("SELECT count(*) FROM records WHERE kind IN ('unreadable', 'gap')") == [0]
    project.run("verify")


def test_an_erasure_redoes_only_the_files_that_held_the_call(corrected, org, seeded):
    def table_files():
        return set(corrected.archive.glob("tables/production_results/*"))

    older = table_files()
    new_calls = org.add_calls(seeded.agent, 300)
    corrected.snapshot()
    [with_the_calls] = table_files() - older
    with (corrected.archive / "cache/index.sqlite").open("rb") as index:
        corrected.run(*erase(new_calls[0]))
        corrected.snapshot()
        assert os.fstat(index.fileno()).st_nlink == 1, "The index was thrown away."
    assert older < table_files() and not with_the_calls.exists()
    one_call = Log(corrected.archive).document(5)
    corrected.run(*erase(new_calls[1]), *(word for call in new_calls[2:] for word in ("--call", call)))
    assert len(Log(corrected.archive).document(7)) < len(one_call) + 250  # It lists one more file, and no more.
    assert [call for call in new_calls[::30] if files_holding(corrected.archive, call)] == []
    assert corrected.snapshot("--full")["counts"]["new"] == 0
    assert corrected.json("verify")["verdicts"]["tables"]["result"] == "passed"
