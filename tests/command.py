"""The `archiver` command under the tests' clock: `python -m tests.command ARGS`."""

import sys

from archiver.cli.main import main
from tests import clock

if __name__ == "__main__":
    clock.follow_the_test()
    main(sys.argv[1:], prog_name="archiver")
