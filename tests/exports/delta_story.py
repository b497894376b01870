"""A seeded life of an archive that Delta tables follow, wherever they lie."""

import io
import json
import os
import signal
import subprocess
import sys
from datetime import datetime, timedelta
from random import Random

import polars
import pyarrow.parquet as pq

from tests.changes import change_at_random
from tests.project import ROOT

STEPS = ("a file is stored", "before the commit", "after the commit", "before deleting", "after deleting")
_KILLED_EXPORT = """
import os, signal, sys
from archiver_delta import places, table
from tests import clock, command

def kill_around(owner, name, before, after):
    def call(*arguments, real=getattr(owner, name)):
        if sys.argv[1] == before:
            os.kill(os.getpid(), signal.SIGKILL)
        result = real(*arguments)
        if sys.argv[1] == after:
            os.kill(os.getpid(), signal.SIGKILL)
        return result
    setattr(owner, name, call)

kill_around(table.Table, "commit", "before the commit", "after the commit")
for place in (places._Folder, places._Prefix):
    kill_around(place, "put", None, "a file is stored")
    kill_around(place, "destroy", "before deleting", "after deleting")
clock.follow_the_test()
command.main(sys.argv[2:])
"""


def export_delta(project, output, *options, code=0):
    return project.run("export", "delta", "-o", output, *options, code=code).stderr


def kill_export(project, step, output, *options):
    command = [sys.executable, "-c", _KILLED_EXPORT, step, "export", "delta", "-o", str(output), *options]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | project.env, capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


def in_polars(output):
    options = None
    if str(output).startswith("s3://"):
        names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        options = {name: os.environ[name] for name in names} | {"AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}

    def plain(cell):
        return f"{cell:%Y-%m-%dT%H:%M:%S.%fZ}" if isinstance(cell, datetime) else cell

    rows = polars.read_delta(str(output), storage_options=options, credential_provider=None).to_dicts()
    return sorted(json.dumps({name: plain(cell) for name, cell in row.items()}) for row in rows)


def in_sql(project, table, where="true"):
    """JSON is text in a Delta table."""
    described = project.sql(f"DESCRIBE {table}")
    cells = [f"{c['column_name']}{'::TEXT' * (c['column_type'] == 'JSON')} AS {c['column_name']}" for c in described]
    return sorted(map(json.dumps, project.sql(f"SELECT {', '.join(cells)} FROM {table} WHERE {where}")))


def holding(files, text):
    """Of pairs of a name and its bytes, the names that hold the text, as they are or decoded."""

    def decoded(content):
        is_whole_parquet = content.startswith(b"PAR1") and content.endswith(b"PAR1")
        return str(pq.read_table(io.BytesIO(content)).to_pylist()) if is_whole_parquet else ""

    return [name for name, content in files if text.encode() in content or text in decoded(content)]


def live_a_life(project, seeded, outputs, files_of, seed, steps):
    """Each round has changes, a backfill, a deletion, an erasure, and a kill of one table's export at one step."""
    org, random = project.org, Random(seed)
    remaining = list(seeded.calls[:10])
    for number, step in enumerate(steps):
        doomed, marker = remaining.pop(), f"marker-{seed}-{number}"
        org.correct(seeded.run, doomed, seeded.values[3], value=marker, explanation=marker)
        org.production_runs[doomed, seeded.disposition]["results"][3] |= {"state": "produced", "value": marker}
        project.snapshot("--full")
        for table, output in outputs.items():
            export_delta(project, output, "--table", table)
            assert holding(files_of(output), marker), table

        org.add_calls(seeded.agent, 3)
        org.correct(seeded.run, doomed, seeded.values[0], explanation=marker)
        org.advance_backfill(org.start_backfill(seeded.disposition, org.now - timedelta(days=number + 1), org.now))
        org.delete_call(seeded.calls[10 + number])
        for _ in range(4):
            change_at_random(org, random, deletions=False)
        project.snapshot("--full")
        table, output = list(outputs.items())[number % len(outputs)]
        before = in_polars(output)
        # Killed before the erasure, it leaves files with the call in them that no version of the table names.
        if step in STEPS[:2]:
            kill_export(project, step, output, "--table", table)
        project.run("erase", "--call", doomed, "--reason", "Asked", "--yes")
        if step not in STEPS[:2]:
            kill_export(project, step, output, "--table", table)
        assert in_polars(output) == (before if step in STEPS[:2] else in_sql(project, table))

        for table, output in outputs.items():
            export_delta(project, output, "--table", table)
            assert in_polars(output) == in_sql(project, table), (table, step)
            assert holding(files_of(output), doomed) == holding(files_of(output), marker) == [], (table, step)
