"""`compare`, beside a query that reads nothing."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.results import Result, cost, within
from benchmarks.scenarios import scenario
from benchmarks.workloads import BACKFILLED, BASE, TEN_TIMES

MOST_ALIKE = """
    SELECT a.test_run_id, b.test_run_id
    FROM test_rows AS a JOIN test_rows AS b USING (disposition_id, call_id)
    WHERE a.test_run_id < b.test_run_id
    GROUP BY ALL ORDER BY count(*) DESC, 1, 2 LIMIT 1
"""


@scenario(BASE, TEN_TIMES)
def compare(bench: Bench) -> Iterator[Result]:
    last_line = bench.command("sql", MOST_ALIKE, "--format", "csv")().stdout.split()[-1]
    runs = last_line.replace('"', "").split(",")
    # Version 1 answered every call, so all of a test run's calls are shared, and all production runs are searched.
    for work, sides in {"two test runs": runs, "a version and a test run": ["1", runs[1]]}.items():
        ours, trivial = bench.in_turns(bench.command("compare", *sides), bench.command("sql", "select 1"))
        yield within(f"`compare` of {work}", ours.seconds, trivial.seconds, times=3, of='`sql "select 1"`')
    yield cost("`sql` of `value_trends`", bench.time("sql", "FROM value_trends"))


@scenario(BACKFILLED)
def compare_backfilled(bench: Bench) -> Iterator[Result]:
    folder = bench.copy_of_archive()
    bench.simulator.backfill()
    bench.archiver(folder, "snapshot", "--full")
    ours, trivial = bench.in_turns(
        partial(bench.archiver, folder, "compare", "1", "2"), partial(bench.archiver, folder, "sql", "select 1")
    )
    work = "`compare` of two versions that both answered every call"
    yield within(work, ours.seconds, trivial.seconds, times=3, of='`sql "select 1"`')
    yield cost(work, ours)
