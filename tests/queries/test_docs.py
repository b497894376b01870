import re

import duckdb

import archiver
from tests.project import ROOT
from tests.queries import oracle

TABLES, QUERIES = ((ROOT / "docs" / name).read_text("utf-8") for name in ("tables.md", "queries.md"))


def documented_columns(section):
    table = re.search(r"\| Column \| Meaning \|\n.*\n((?:\|.*\n)+)", section)[1]
    return sorted(name for row in table.splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[1]))


def test_every_table_is_documented_with_exactly_its_columns(story):
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", TABLES, re.M | re.S))
    wide = sections.pop("wide_KEY")
    with archiver.open_archive(story.project.archive, at=1) as archive:
        assert set(sections) == {name for name in archive.tables() if not re.search("^wide_|_history$", name)}
        for name, section in sections.items():
            assert documented_columns(section) == sorted(archive.sql(f"FROM {name}").columns), name
        assert documented_columns(wide) == sorted(set(archive.sql("FROM wide_call_review").columns) - set(story.values))


def test_every_example_query_is_listed():
    listed = re.findall(r"^\| `(\w+\.sql)`", QUERIES, re.M)
    assert sorted(listed) == sorted(path.name for path in (ROOT / "examples" / "queries").iterdir())


def test_code_in_the_docs_runs(story, monkeypatch):
    monkeypatch.chdir(story.project.directory)
    [query], [session] = (re.findall(r"```sql\n(.*?)```", page, re.S) for page in (TABLES, QUERIES))
    assert {(row["text"], row["json"]) for row in story.project.sql(query)} == {("resolved", '"resolved"')}
    with duckdb.connect() as connection:
        assert "rate_low" in dict(connection.sql(session).fetchall())
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1], names)
    assert len(names["disputes"]) == sum(row[2] == story.values["booked"] for row in oracle.overturns(story, 2))
