"""Freeze a small simulated archive: `python -m tests.formats.freeze NAME`. Never replace an old one."""

import json
import shutil
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.repository import repository
from archiver.store.log import Log
from tests.project import Project, seed_organization

QUERIES = [
    "SELECT call_id, value_key, revision, captured, erased, previous_state, previous_value, new_state, new_value, "
    "explanation, created_by_email, created_at, snapshot, record_hash FROM audit_trail ORDER BY ALL",
    "SELECT call_id, value_key, state, value, valid_from, valid_to, missing_since FROM production_results_history "
    "ORDER BY ALL",
    "SELECT call_id, value_key, state, value, missing_since FROM test_results ORDER BY ALL",
    "SELECT snapshot, status FROM snapshots ORDER BY ALL",
    "SELECT kind, is_open, snapshot, closed_snapshot FROM gaps ORDER BY ALL",
    "SELECT erased_by, reason, erased_records FROM erasures",
    "SELECT name, in_force, reason, placed_by, agent_ids, until, named_calls, released_by FROM holds ORDER BY ALL",
    "SELECT hold, call_id FROM hold_calls ORDER BY ALL",
    "SELECT keep, cutoff, expired_calls, expired_records, expired_rows, expired_revisions, held_calls FROM expiries",
    "SELECT user_id, erased_by, erased_records FROM member_erasures",
    "SELECT record_seq, cause FROM destroyed_records ORDER BY ALL",
]


def live_through(project, org):
    seeded = seed_organization(org)
    org.advance(-timedelta(days=400))
    old = org.add_calls(seeded.agent, 3)
    org.correct(org.add_test_run(seeded.disposition, old), old[0], seeded.values[0], explanation="To expire.")
    org.advance(timedelta(days=400))
    for number in range(52):
        org.correct(*seeded.cell, number, by=seeded.reviewers[0])
    org.correct(seeded.run, seeded.calls[1], seeded.values[1], explanation="To be erased.")
    org.correct(seeded.run, seeded.calls[2], seeded.values[0], 2**70, explanation="Zoë 予約 \0 \ud83d")
    project.snapshot()
    project.run("snapshot", env={"BLAND_API_KEY": "a wrong key"}, code=1)
    org.run_call(seeded.calls[3])
    org.delete_call(seeded.calls[4])
    project.snapshot("--full")
    checkpoint = project.run("checkpoint").stdout
    project.run("rotate-key")
    project.run("erase", "--call", seeded.calls[1], "--reason", "A simulated request.", "--by", "test", "--yes")
    org.correct(*seeded.cell, None, by=seeded.reviewers[1])
    project.snapshot()
    project.configure('[retention]\nkeep = "1y"')
    who = "--reason", "Simulated.", "--by", "test", "--yes"
    project.run("hold", "add", "By id", "--call", old[2], *who)
    project.run("hold", "add", "By period", "--agent", seeded.agent, "--until", "2100-01-01", *who)
    project.run("hold", "release", "By period", *who)
    project.run("expire", "--by", "test", "--yes")
    project.run("erase", "--member", seeded.reviewers[0], *who)
    return checkpoint + project.run("checkpoint").stdout


def main():
    frozen = Path(__file__).with_name(sys.argv[1])
    frozen.mkdir()
    repository._MOST_SMALL_FILES = 3  # So that it holds a packing too.
    org = Organization(seed=1)
    with tempfile.TemporaryDirectory() as scratch, Simulator(org) as api:
        project = Project(Path(scratch), org, api)
        (frozen / "checkpoints").write_text(live_through(project, org))
        answers = (json.dumps({"query": query, "rows": project.sql(query)}) + "\n" for query in QUERIES)
        (frozen / "answers.jsonl").write_text("".join(answers))
        shutil.copy(project.signers, frozen)
        shutil.copytree(project.archive / "log", frozen / "archive/log")
        (frozen / "archive/records").mkdir()
        for file in Log(project.archive).record_files():
            shutil.copy(project.archive / file.path, frozen / "archive" / file.path)


if __name__ == "__main__":
    main()
