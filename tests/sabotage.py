"""Making one write, sync, link, rename or removal fail, or kill the process: `python -m tests.sabotage STEP ARGS`.

A step is named for what it does and to what, such as `link log/#/#.entry`, and numbered among its like.
"""

import errno
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from random import Random

import pyarrow.parquet
import pytest

from archiver.cli.main import main
from archiver.store import files
from archiver.tables import database
from tests import clock
from tests.project import ROOT

COMMIT = "link log/#/#.entry"
_OPERATIONS = [
    # Each with the place of the argument that names its file.
    (files, "sync", 0),
    (files, "create", 0),
    (files, "remove", 0),
    (os, "link", 1),
    (os, "replace", 1),
    (os, "rename", 1),
    (pyarrow.parquet.ParquetWriter, "write_table", None),
    (database, "write_database", None),
]


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _label(name, path):
    within = re.sub(r".*/project/(archive/)?", "", str(path))
    return f"{name} {re.sub(r'[0-9a-f]{6,}|[0-9]+', '#', within)}".strip()


def sabotage(patch, step, strike):
    """Strike just before that step. Returns the list of the steps that have begun."""
    begun, counts = [], Counter()

    def wrap(name, operation, path_at):
        def wrapped(*args, **options):
            label = _label(name, "" if path_at is None else args[path_at])
            counts[label] += 1
            begun.append(f"{label} {counts[label]}")
            if f"{label} {counts[label]}" == step:
                strike()
            return operation(*args, **options)

        return wrapped

    for owner, name, path_at in _OPERATIONS:
        patch.setattr(owner, name, wrap(name, getattr(owner, name), path_at))
    return begun


def steps_to_try(project, *args, soak, seed=1):
    """Runs the command. In a soak, gives its every step; otherwise those around the commit, and a few of the rest."""
    with pytest.MonkeyPatch.context() as patch:
        every = sabotage(patch, None, None)
        project.run(*args)
    commit = every.index(f"{COMMIT} 1")
    chosen = {*every[commit - 1 : commit + 3], *Random(seed).sample(sorted(every), 3), every[-2]}
    return [step for step in every if soak or step in chosen]


def run_killed(project, step, *args):
    command = [sys.executable, "-m", "tests.sabotage", step, *map(str, args)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | project.env, capture_output=True)
    assert done.returncode == -signal.SIGKILL, (step, done.stderr)


if __name__ == "__main__":
    clock.follow_the_test()
    sabotage(pytest.MonkeyPatch(), sys.argv[1], lambda: os.kill(os.getpid(), signal.SIGKILL))
    main(sys.argv[2:])
