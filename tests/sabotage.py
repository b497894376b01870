"""Making the nth write, sync, rename or removal fail, or kill the process: `python -m tests.sabotage N ARGS`."""

import errno
import os
import signal
import subprocess
import sys

import pyarrow.parquet
import pytest

from archiver.cli.main import main
from archiver.store import files
from archiver.tables import database
from tests import clock
from tests.project import ROOT

_OPERATIONS = [
    (os, "fsync"),
    (os, "replace"),
    (files, "create"),
    (files, "remove"),
    (pyarrow.parquet.ParquetWriter, "write_table"),
    (database, "write_database"),
]


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def sabotage(patch, nth, strike):
    """Returns the list of the operations that have begun."""
    begun = []

    def wrap(name, operation):
        def wrapped(*args, **options):
            begun.append(name)
            if len(begun) == nth:
                strike()
            return operation(*args, **options)

        return wrapped

    for owner, name in _OPERATIONS:
        patch.setattr(owner, name, wrap(name, getattr(owner, name)))
    return begun


def count_operations(project, *args):
    with pytest.MonkeyPatch.context() as patch:
        begun = sabotage(patch, 0, None)
        project.run(*args)
    return len(begun)


def run_killed(project, nth, *args):
    command = [sys.executable, "-m", "tests.sabotage", str(nth), *args]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | project.env, capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


if __name__ == "__main__":
    clock.follow_the_test()
    sabotage(pytest.MonkeyPatch(), int(sys.argv[1]), lambda: os.kill(os.getpid(), signal.SIGKILL))
    main(sys.argv[2:])
