"""archive.duckdb is built on the last one where it can be, and is always what a fresh one would be."""

import duckdb

from archiver.tables import database, manifest
from tests.verification.test_verify import faults


def ask_another_client(project, query):
    with duckdb.connect(project.archive / database.PATH, read_only=True) as client:
        return client.sql(query).fetchall()


def view_digests(project):
    return manifest.parse(manifest.read_document(project.archive)).view_digests


def test_views_that_were_kept_and_views_that_were_made_again_both_verify(corrected, org, seeded):
    for new_calls in (0, 0, 3, 0):
        before = view_digests(corrected)
        org.add_calls(seeded.agent, new_calls)
        corrected.snapshot()
        remade = {name for name, digest in view_digests(corrected).items() if before[name] != digest}
        assert "snapshots" in remade and "agents_history" not in remade
        assert ("production_runs_history" in remade) == bool(new_calls)
        assert corrected.json("verify")["verdicts"]["tables"]["result"] == "passed"
        for view in ("snapshots", "production_results", "wide_call_review"):
            count = f"SELECT count(*) FROM {view}"
            assert ask_another_client(corrected, count) == [tuple(corrected.column(count))]


def test_a_changed_file_is_not_built_on(corrected):
    path = corrected.archive / database.PATH
    path.chmod(0o600)
    with duckdb.connect(path) as client:
        client.execute("CREATE OR REPLACE VIEW agents AS SELECT 'forged' AS name")
    assert "archive.duckdb was changed" in faults(corrected)["tables"]
    corrected.snapshot()
    assert ask_another_client(corrected, "SELECT name FROM agents") != [("forged",)]
    corrected.run("verify")
