from hashlib import sha256

import pytest

import archiver
from tests.exports.conftest import exported

RESULTS = ("--table", "production_results")


def digest(text):
    return sha256(text.encode()).hexdigest()


def test_a_sample_is_the_rows_of_lowest_rank_by_the_documented_rule(shared):
    with archiver.open_archive(shared.archive) as archive:
        selection = archiver.Selection(table="production_results", sample=5, seed="x")
        population = [identity for (identity,) in archiver.Export(archive, "-", selection).population().fetchall()]
    rows = {
        digest("/".join([archive.id, row["call_id"], row["disposition_id"], row["value_id"]])): row
        for row in exported(shared, *RESULTS)
    }
    assert population == sorted(rows)
    for size, seed in ((1, "Zoë's seed"), (40, "Zoë's seed"), (40, "another"), (9999, "more than there are")):
        drawn = set(sorted(rows, key=lambda identity: digest(f"{seed}:{identity}"))[:size])
        expected = [row for identity, row in rows.items() if identity in drawn]
        assert exported(shared, *RESULTS, "--sample", size, "--seed", seed) == expected


def test_the_filters_come_before_the_draw(shared):
    rows = exported(shared, *RESULTS, "--agent", shared.other_agent, "--sample", 10, "--seed", "x")
    assert [row["agent_id"] for row in rows] == [shared.other_agent] * 10


def test_a_query_with_rows_that_are_alike_gives_as_many_as_were_asked_for_in_its_own_order(shared):
    query = ("--query", "SELECT range % 3 AS n FROM range(30) ORDER BY n DESC", "--seed", "x")
    smaller, larger = ([row["n"] for row in exported(shared, *query, "--sample", size)] for size in (7, 20))
    assert (len(smaller), len(larger)) == (7, 20)
    assert larger == sorted(larger, reverse=True)
    assert all(smaller.count(n) <= larger.count(n) for n in range(3))


def test_erasing_a_drawn_revision_does_not_bring_another_in_its_place(project, org, seeded):
    for call in seeded.calls[:10]:
        org.correct(seeded.run, call, seeded.values[0])
    project.snapshot()
    before = exported(project, "--sample", 3, "--seed", "x")
    project.run("erase", "--call", before[0]["call_id"], "--reason", "Asked", "--yes")
    after = exported(project, "--sample", 3, "--seed", "x")
    assert {row["record_hash"] for row in after} == {row["record_hash"] for row in before}
    assert sum(row["erased"] for row in after) == 1


def test_every_table_can_be_sampled(shared, tmp_path):
    said = shared.run("export", "parquet", "--all", "--sample", 1, "--seed", "x", "-o", tmp_path / "out").stderr
    assert "Left out" not in said


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--sample", "3"], "go together"),
        (["--seed", "x"], "go together"),
        (["--sample", "3", "--seed", " "], "go together"),
        (["--sample", "3", "--seed", "x\r"], "line break"),
        (["--sample", "0", "--seed", "x"], "from 1 to"),
    ],
)
def test_half_a_sample_is_refused(shared, options, said):
    assert said in shared.run("export", "csv", "-o", "-", *options, code=2).stderr
