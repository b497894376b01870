"""archive.toml, and calls named on the command line."""

from datetime import UTC, datetime, timedelta

import pytest

from archiver.call_ids import parse_call_ids
from archiver.errors import UsageError
from archiver.times import parse_time
from tests.project import ROOT
from tests.truth import assert_level

A, B, OTHER = (f"{digit * 8}-aaaa-4bbb-8ccc-dddddddddddd" for digit in "123")


def test_init_writes_the_repositorys_config_and_keeps_what_exists(project):
    assert project.config.read_text() == (ROOT / "archive.toml").read_text()
    key = (project.directory / "keys/signing_key").read_bytes()
    project.configure("# mine")
    assert "Kept" in project.run("init").stderr
    assert (project.config.read_text(), (project.directory / "keys/signing_key").read_bytes()) == ("# mine", key)


@pytest.mark.parametrize(
    ("toml", "named"),
    [
        ("[bland]\nconcurency = 4", "`bland.concurency`. Did you mean `concurrency`?"),
        ("[bland]\nconcurrency = 'many'", "bland.concurrency"),
        ("[bland]\nconcurrency = 0", "bland.concurrency"),
        ("agents = ['a']", "It belongs under [capture]"),
        ("[bland]\napi_key = 'secret'", "BLAND_API_KEY"),
        ("[capture]\ncalls_since = '01/02/2026'", "Write the year first"),
        ("[capture]\nagents = []", "capture.agents"),
        ("[[export]]\nexporter = 'csv'", "`output`"),
        ("signing_key = 'archive/key'", "inside the archive"),
        ("archive = ", "not valid TOML"),
        ("archive = \N{LEFT DOUBLE QUOTATION MARK}a", "left double quotation mark"),
        ("archive =\N{NO-BREAK SPACE}'a'", "no-break space"),
        ("archive = '~no-such-user/a'", "home folder"),
        ("[retention]\nkeep = 6", "`retention.keep` should be text in quotes."),
        ("[bland]\nconcurrency = '8'", "`bland.concurrency` should be a whole number, without quotes."),
        ("[bland]\nconcurrency = 100", "`bland.concurrency` should be at most 64."),
        ("[capture]\nagents = 'Front desk'", "`capture.agents` should be a list in square brackets."),
        ("[capture]\nagents = []", "`capture.agents` is empty."),
        ("[export]\nexporter = 'csv'", "Write it as [[export]]"),
        ("[[bland]]", "Write it as [bland]"),
        ("[bland]\nexporter = 'csv'", "It belongs under [[export]]"),
        (
            "[[export]]\nexporter = 'csv'\noutput = 'a'\n[[export]]\noutput = 'b'",
            "[[export]] number 2 lacks `exporter`",
        ),
    ],
)
def test_a_wrong_setting_is_an_error_that_names_it(project, toml, named):
    project.configure(toml)
    assert named in project.run("snapshot", code=2).stderr


def test_a_missing_config_is_to_be_looked_for_before_a_new_one_is_made(project, tmp_path):
    said = project.run("--config", tmp_path / "none.toml", "status", code=2).stderr
    assert said.index("--config FILE") < said.index("archiver init")


def test_a_config_saved_on_windows_reads_the_same(project, seeded):
    project.config.write_bytes(b"\xef\xbb\xbf[Capture]\r\nCalls_Since = 2999-01-01\r\n")
    project.snapshot()
    assert project.sql("FROM production_runs") == []


@pytest.mark.parametrize("setting", ["agents", "dispositions", "calls_since"])
def test_narrowing_captures_less_marks_nothing_missing_and_widening_catches_up(project, org, seeded, setting):
    other = org.add_agent("Other")
    org.add_disposition(other, key="other")
    project.snapshot()
    org.advance(timedelta(minutes=10))
    org.add_calls(seeded.agent, 2, at=org.now - timedelta(minutes=5))
    org.add_calls(other, 3)
    value = {"agents": "['OTHER']", "dispositions": "['other']", "calls_since": f"{org.now:%Y-%m-%dT%H:%M:%SZ}"}[
        setting
    ]
    project.configure(f"[capture]\n{setting} = {value}")
    assert project.snapshot("--full")["counts"]["missing"] == 0
    assert project.column("SELECT count(*) FROM production_runs") == [23]
    project.configure("")
    project.snapshot()
    assert_level(project)


def test_a_name_that_matches_nothing_is_not_passed_over(project, seeded):
    project.configure("[capture]\nagents = ['Typo']")
    assert "'Typo'" in project.run("snapshot", code=2).stderr
    project.configure(f"[capture]\nagents = ['Typo', '{seeded.agent}']")
    assert "'Typo'" in project.run("snapshot", code=3).stderr
    assert_level(project)


def test_named_calls_are_asked_about_whether_listed_or_not(project, org, seeded):
    hidden = org.add_calls(seeded.agent, 1, listed=False)
    project.snapshot()
    org.run_call(seeded.calls[0])
    result = project.run("snapshot", "--call-ids", "-", stdin="\n".join([*hidden, seeded.calls[0].upper(), OTHER]))
    assert "1 of the 3 named calls" in result.stderr
    org.unlisted.clear()
    assert_level(project)
    org.unlisted.update(hidden)
    org.list_calls(hidden)
    project.snapshot()
    assert project.column("SELECT [count(*), count(created_at)] FROM calls") == [[21, 21]]
    project.run("verify")


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"\r\n {A.upper()} \r\n\r\n{B}\r\n{A}\r\n",
        f"{A}, {B}",
        f"{A} {B}",
        f"Calls to check\n{A}\n# a remark\n'{B}'",
        f"Call ID\r{A}\r{B}",
        f'id,call_id,note\n{OTHER},{A},"x, y"\n{OTHER},{B},\n,,',
        f"Export of 1 May\n\nagent;CallId\n{OTHER};{A}\n{OTHER};{B}",
        f"sep=;\nwhen;c_id\n1,5;{A}\n2,5;{B}",
        f"{A}\tfirst\n{B}\tsecond",
        f'"call_id","n"\n"{A}","1"\n"call_id","n"\n"{B}","2"',
    ],
)
def test_call_ids_are_read_as_people_save_them(text):
    assert parse_call_ids(text, "ids") == [A, B]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (f"{A}\n{B[:-1]}", "line 2"),
        (f"{A[:-1]}\n{B}", "line 1"),
        (f"{A},{OTHER},x\n{B},{OTHER},y", "which column"),
        (f"agent_id,name\n{A},x", "which column"),
        ("nothing of use", "no call id"),
    ],
)
def test_an_ambiguous_or_mistyped_list_is_refused_with_its_cause(text, named):
    with pytest.raises(UsageError, match=named):
        parse_call_ids(text, "ids")


def test_an_empty_list_does_not_stop_a_snapshot_but_is_mentioned(project):
    assert "list is empty" in project.run("snapshot", "--call-ids", "-", stdin="call_id\n").stderr


def test_a_csv_saved_by_excel_in_a_windows_code_page_gives_its_ids(project, org, seeded):
    [hidden] = org.add_calls(seeded.agent, 1, listed=False)
    project.run("snapshot", "--call-ids", "-", stdin=f"name;call_id\r\nZoë;{hidden}\r\n".encode("cp1252"))
    assert hidden in project.column("SELECT call_id FROM production_runs")
    assert "UTF-8" in project.run("snapshot", "--call-ids", "-", stdin=hidden.encode("utf-16"), code=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-14", "2026/3/14", "20260314", "14.03.2026", "3/14/2026", "14 Mar 2026", "March 14, 2026"),
        *("2026-03-14t00:00z", "2026-03-14 05:30+05:30", "2026-03-13T19:00:00.000-05:00", "14/03/2026 00:00 UTC"),
        "3/14/2026 0:00",
    ],
)
def test_a_date_is_read_in_any_spelling_that_has_one_meaning(text):
    assert parse_time(text) == datetime(2026, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2026-02-30", "2026-14-03", "2026-03-14 25:00", "2026-03-14-05:00"])
def test_a_date_that_starts_with_its_year_is_refused_for_what_follows(text):
    with pytest.raises(UsageError, match="a month, a day or a time of day that is not valid"):
        parse_time(text)


@pytest.mark.parametrize("text", ["01/02/2026", "14/03/26", "2026-02-30", "yesterday", "Decaf 3 2026", ""])
def test_any_other_date_is_refused(text):
    with pytest.raises(UsageError, match="Write the year first"):
        parse_time(text)
