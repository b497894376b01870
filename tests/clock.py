"""Every test starts at the same moment, by the archiver's clock and the simulator's. Time runs on from there.

Only `archiver.times` is turned back, since S3 refuses requests that are signed under a wrong clock.
"""

import math
import os
import time
from datetime import UTC, datetime

from archiver import times

START = datetime(2027, 3, 10, 12, tzinfo=UTC)
_OFFSET = "TEST_CLOCK_OFFSET"


def restart():
    os.environ[_OFFSET] = str(math.ceil(START.timestamp() - time.time()))
    follow_the_test()


def follow_the_test():
    """A process that a test started takes its clock from the environment."""
    offset = int(os.environ[_OFFSET])
    times.seconds_since_1970 = lambda: time.time() + offset
