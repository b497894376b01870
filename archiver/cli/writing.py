"""Opening the archive for a command that changes it."""

from collections.abc import Iterator
from contextlib import contextmanager

from archiver.cli.printing import say
from archiver.config import Config
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository


@contextmanager
def writing(config: Config) -> Iterator[Repository]:
    with Repository.open(config.archive, KeyFiles(config)) as repository:
        for message in repository.mended:
            say(message)
        yield repository
