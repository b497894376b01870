"""Keeping beats deleting."""

import getpass
import shutil
from datetime import timedelta

import pytest

from archiver.store.log import Log
from tests.repository.conftest import flip_a_bit
from tests.retention.conftest import hold, release, stored_calls
from tests.retention.test_erase import erase, files_holding
from tests.sabotage import run_killed, steps_to_try


def test_a_held_call_is_neither_erased_nor_expired_until_its_release(project, aged):
    held, free = aged.old[0], aged.young[0]
    hold(project, "Matter 7", "--call", held.upper())
    assert "'Matter 7'" in project.run(*erase(held), code=1).stderr
    assert project.json(*erase(held), "--call", free, code=3)["held"] == {"Matter 7": 1}
    assert "'Matter 7' keeps 1 older call" in project.run("expire", "--yes").stdout
    assert stored_calls(project) == {held, *aged.young[1:]}
    assert project.column("SELECT call_id FROM hold_calls WHERE in_force") == [held]

    release(project, "matter 7")
    project.run("expire", "--yes")
    assert files_holding(project.archive, held) == []
    [row] = project.json("hold", "list")
    assert (row["in_force"], row["named_calls"], row["reason"]) == (False, 1, "A simulated matter.")
    assert (row["released_by"], row["released_by_login"]) == ("counsel", getpass.getuser())
    assert "released" in project.run("hold", "list").stdout
    project.run("verify")


def test_a_preview_does_not_offer_to_erase_what_a_hold_keeps(project, aged):
    hold(project, "A", "--call", aged.old[0])
    shown = project.run("erase", "--call", aged.old[0]).stdout
    assert "while it is held" in shown and "--yes" not in shown


def test_without_yes_no_hold_is_placed_or_released(project, aged):
    assert "No hold was placed" in project.run("hold", "add", "A", "--call", aged.old[0], "--reason", "Why").stdout
    assert project.sql("FROM holds") == []
    hold(project, "A", "--call", aged.old[0])
    assert "still in force" in project.run("hold", "release", "A", "--reason", "Why").stdout
    assert project.column("SELECT in_force FROM holds", at=1) == [True]


def test_a_hold_by_agent_and_period_covers_just_those_calls_and_later_captures(project, org, aged):
    other = org.add_agent("Other")
    org.add_disposition(other)
    since, until = (org.calls[aged.old[at]]["created_at"] for at in (3, 6))
    hold(project, "Period", "--agent", "simulated agent 1", "--since", since, "--until", until)
    inside = org.now - timedelta(days=372, hours=12)
    [late], [others] = (org.add_calls(agent, 1, at=inside) for agent in (aged.agent, other))
    [of_unknown_agent] = org.add_calls(aged.agent, 1, at=inside, run=None)
    project.snapshot("--full")
    assert others in stored_calls(project)
    project.run("expire", "--yes")
    assert stored_calls(project) == {*aged.old[3:6], late, of_unknown_agent, *aged.young}


def test_a_call_can_be_held_before_it_is_captured(project, org, aged):
    [call] = org.add_calls(aged.agent, 1)
    assert "captured later" in hold(project, "Early", "--call", call).stderr
    project.run(*erase(call), code=1)
    project.snapshot()
    project.run(*erase(call), code=1)
    assert project.sql(f"FROM production_runs WHERE call_id = '{call}'")


def test_each_of_two_holds_keeps_a_call(project, aged):
    hold(project, "A", "--call", aged.young[0])
    hold(project, "B", "--agent", aged.agent)
    release(project, "A")
    assert "'B'" in project.run(*erase(aged.young[0]), code=1).stderr


def test_a_hold_does_not_bring_back_an_erased_calls_id(project, aged):
    project.run(*erase(aged.young[0]))
    assert "has been erased" in hold(project, "A", "--call", aged.young[0], code=2).stderr
    assert "Left out" in hold(project, "A", "--call", aged.young[0], "--call", aged.young[1]).stderr
    assert files_holding(project.archive, aged.young[0]) == []


@pytest.mark.parametrize("how", ["erase", "expire"])
def test_unreadable_bytes_that_also_name_a_held_call_stay(project, api, aged, how):
    free, held = aged.old[10:]
    item = b'"runs":[{"calls":["%s","%s"]},' % (free.encode(), held.encode())
    api.rewrite = lambda request, body: body.replace(b'"runs":[', item) if "call-runs" in request.path else body
    project.run("snapshot", "--full", code=None)
    hold(project, "A", "--call", held)
    project.run(*(erase(free) if how == "erase" else ["expire", "--yes"]))
    assert free not in stored_calls(project)
    assert project.sql("FROM records WHERE kind = 'unreadable'")


def test_a_wrong_hold_is_refused_with_its_cause(project, aged):
    call = aged.old[0]
    hold(project, "Taken", "--call", call)
    for name, scope, named in [
        ("A", [], "Say what the hold covers"),
        ("A", ["--call", call[:-1]], "Check the id"),
        ("A", ["--call", call, "--agent", aged.agent], "one hold for each"),
        ("A", ["--agent", "Simulated agnet 1"], "Did you mean"),
        ("A", ["--since", "2027-02-01", "--until", "2027-01-01"], "not before"),
        ("A", ["--since", "01/02/2027"], "year first"),
        (" ", ["--call", call], "needs a name"),
        ("TAKEN", ["--call", call], "another name"),
        (f"About {aged.old[1]}", ["--call", call], "Reword"),
    ]:
        assert named in hold(project, name, *scope, code=2).stderr
    assert "Did you mean `Taken`" in release(project, "Takn", code=2).stderr
    release(project, "Taken")
    assert "released before" in release(project, "Taken", code=2).stderr


@pytest.mark.parametrize("has_index", [True, False])
def test_nothing_is_destroyed_while_a_hold_cannot_be_read(project, aged, has_index):
    hold(project, "A", "--call", aged.old[0])
    flip_a_bit(project.archive / Log(project.archive).head.files[0].path)
    if not has_index:
        shutil.rmtree(project.archive / "cache")
    for command in (erase(aged.old[0]), ["expire", "--yes"]):
        assert "repair --from" in project.run(*command, code=5).stderr
    assert Log(project.archive).head.type == "hold"


def test_a_hold_that_is_killed_is_whole_or_absent(project, aged, tmp_path, soak):
    command = "hold", "add", "A", "--call", aged.old[0], "--call", aged.old[1], "--reason", "Why", "--yes"
    saved, outcomes = shutil.copytree(project.archive, tmp_path / "saved"), set()
    for step in steps_to_try(project, *command, soak=soak):
        if soak or step.startswith(("link log", "sync log")):
            shutil.rmtree(project.archive)
            shutil.copytree(saved, project.archive)
            run_killed(project, step, *command)
            held = project.json("expire")["held_calls"]
            assert held == len(project.sql("FROM hold_calls"))
            outcomes.add(held)
            project.run("verify")
    assert outcomes == {0, 2}
