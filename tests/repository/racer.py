"""A writer that takes no lock: `python -m tests.repository.racer CONFIG TRIES NAME`.

It prints the key of each record that it commits, and `lost` each time that another writer came first.
"""

import sys
from contextlib import closing
from pathlib import Path

from archiver.config import load_config
from archiver.errors import LockedError
from archiver.repository import repository as repositories
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository
from archiver.repository.staging import Staging
from archiver.store.records import Draft
from tests import clock


def main(config_path, tries, name):
    clock.follow_the_test()
    repositories._MOST_SMALL_FILES = 3
    config = load_config(Path(config_path))
    print("ready", flush=True)
    sys.stdin.readline()
    for number in range(int(tries)):
        with closing(Staging(config.archive)) as staging, closing(Repository(staging, KeyFiles(config))) as repository:
            try:
                repository.recover()
                # Not as a snapshot, since SQLite's own lock on the index would keep the two writers apart.
                repository.replace_files([], [Draft("race", f"{name}{number}", b"{}")])
                print(f"{name}{number}")
                repository.pack()
            except LockedError:
                print("lost")


if __name__ == "__main__":
    main(*sys.argv[1:])
