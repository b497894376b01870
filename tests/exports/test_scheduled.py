import json

import pytest

from tests.exports.conftest import contents

INCREMENTS = """
[[export]]
name = "trail"
exporter = "jsonl"
output = "out/trail-{snapshot}.jsonl"
incremental = true
"""
WHOLE = """
[[export]]
exporter = "csv"
output = "latest.csv"
options = { bom = false }
"""


def sent(project):
    return {
        name: [json.loads(line)["revision"] for line in content.splitlines()]
        for name, content in contents(project.directory / "out").items()
    }


def test_each_increment_holds_what_the_last_did_not(project, org, seeded):
    project.configure(INCREMENTS + WHOLE)
    for corrections in (2, 0, 1):
        for _ in range(corrections):
            org.correct(*seeded.cell)
        assert [export["ok"] for export in project.snapshot()["exports"]] == [True, True]
    assert sent(project) == {"trail-1.jsonl": [1, 2], "trail-2.jsonl": [], "trail-3.jsonl": [3]}
    assert (project.directory / "latest.csv").read_bytes() == project.run("export", "csv", "-o", "-").stdout_bytes
    project.run("verify")


def test_a_failed_export_exits_3_spares_the_rest_and_is_caught_up(project, org, seeded):
    project.configure(INCREMENTS + WHOLE)
    org.correct(*seeded.cell)
    project.snapshot()
    obstacle = project.directory / "out" / "trail-2.jsonl"
    obstacle.mkdir()
    org.correct(*seeded.cell)
    result = project.snapshot(code=3)
    assert (result["status"], [export["ok"] for export in result["exports"]]) == ("complete", [False, True])
    assert "'trail' failed" in result["problems"][0]["message"]
    org.correct(*seeded.cell)
    project.snapshot()
    assert sent(project) == {"trail-1.jsonl": [1], "trail-3.jsonl": [2, 3]}


def test_a_failed_snapshot_exports_nothing(project, org, seeded):
    project.configure(INCREMENTS)
    project.snapshot()
    org.correct(*seeded.cell)
    assert project.run("snapshot", env={"BLAND_API_KEY": "wrong"}, code=None).exit_code not in (0, 3)
    assert project.column("SELECT status FROM snapshots ORDER BY snapshot") == ["complete", "failed"]
    project.snapshot()
    assert sent(project) == {"trail-1.jsonl": [], "trail-3.jsonl": [1]}


def test_a_renamed_entry_keeps_its_place_and_a_changed_one_starts_again(project, org, seeded):
    org.correct(*seeded.cell)
    for config in (INCREMENTS, INCREMENTS.replace('"trail"', '"other"'), INCREMENTS + "since = 2020-01-01"):
        project.configure(config)
        project.snapshot()
    assert sent(project) == {"trail-1.jsonl": [1], "trail-2.jsonl": [], "trail-3.jsonl": [1]}


def test_a_second_entry_may_not_overwrite_the_first(project, org, seeded):
    project.configure(INCREMENTS * 2)
    org.correct(*seeded.cell)
    assert "output of its own" in project.run("snapshot", code=3).stderr
    assert sent(project) == {"trail-1.jsonl": [1]}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('exporter = "cvs"', "Did you mean `csv`"),
        ('exporter = "csv"\nincremental = true', "Put {snapshot} in its output"),
        ('exporter = "csv"\noptions = { boom = true }', "Did you mean `bom`"),
        ('exporter = "csv"\noptions = { bom = "perhaps" }', "not a valid boolean"),
        ('exporter = "csv"\nagents = ["Nobody"]', "No agent is called"),
    ],
)
def test_a_wrong_entry_is_explained_and_the_snapshot_stands(project, settings, said):
    project.configure(f'[[export]]\noutput = "out"\n{settings}')
    assert said in project.run("snapshot", "--quiet", code=3).stderr
    assert project.column("SELECT status FROM snapshots") == ["complete"]
    assert not (project.directory / "out").exists()
