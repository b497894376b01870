import gc
from datetime import timedelta

import pytest

import archiver
from tests.queries import oracle


@pytest.mark.parametrize("trust", ["tables", "signed", "records"])
def test_table_is_whole_and_in_order_whatever_is_trusted(story, trust):
    with archiver.open_archive(str(story.project.archive), trust=trust, memory="200MB") as archive:
        rows = archive.table("effective_results").to_pylist()
    cells = [(row["test_run_id"], row["call_id"], row["value_id"]) for row in rows]
    assert cells == sorted(row[:3] for row in oracle.effective_results(story, 5))


def test_at_takes_a_number_a_datetime_or_text(story):
    with archiver.open_archive(story.project.archive, 3) as archive:
        time, digest = archive.snapshot_time, archive.snapshot_hash
        assert archive.snapshot_at(time - timedelta(microseconds=1)) == 2
    assert story.project.column("SELECT entry_hash FROM snapshots WHERE snapshot = 3") == [digest]
    for at in ("3", time, time.replace(tzinfo=None), time.isoformat()):
        with archiver.open_archive(story.project.archive, at) as archive:
            assert archive.sql("SELECT max(snapshot) FROM snapshots").fetchall() == [(3,)]


def test_parameters_stay_data(story):
    with archiver.open_archive(story.project.archive) as archive:
        query = "SELECT count(*) FROM calls WHERE call_id = $id"
        assert archive.sql(query, {"id": story.disputed}).fetchall() == [(1,)]
        assert archive.sql(query, {"id": "' OR true --"}).fetchall() == [(0,)]


def test_connection_has_every_view_and_outlives_an_unnamed_handle(story):
    connection = archiver.open_archive(story.project.archive, 1, trust="records").connect()
    gc.collect()
    assert connection.sql("SELECT count(*) FROM wide_call_review").fetchall() == [(14,)]


def test_handle_stays_at_its_snapshot_while_newer_ones_are_taken(project, org, seeded):
    project.snapshot()
    with archiver.open_archive(project.archive) as archive:
        org.add_calls(seeded.agent, 5)
        project.snapshot()
        assert archive.sql("SELECT count(*) FROM production_runs").fetchall() == [(20,)]
    assert project.column("SELECT count(*) FROM production_runs") == [25]


def test_mistakes_raise_this_projects_errors(story, tmp_path):
    with pytest.raises(archiver.ArchiverError):
        archiver.open_archive(tmp_path)
    with pytest.raises(archiver.UsageError, match="no snapshot 9"):
        archiver.open_archive(story.project.archive, 9)
    with archiver.open_archive(story.project.archive) as archive:
        with pytest.raises(archiver.UsageError, match="Did you mean `calls`"):
            archive.table("call")
        with pytest.raises(archiver.UsageError, match="syntax error"):
            archive.sql("SELEC 1")
