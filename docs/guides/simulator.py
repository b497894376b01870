"""Serves a small simulated Bland organization on loopback, so that running.md can be followed without an API key.

It uses the archiver's own simulator, which is not part of the public API.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event

from archiver.demo.organization import Organization
from archiver.demo.server import Simulator
from archiver.times import utc_now


@contextmanager
def simulated_bland() -> Iterator[tuple[str, str]]:
    """Gives the URL and the API key of 200 scored calls, and a test run in which one answer was corrected twice."""
    org = Organization(seed=1, now=utc_now() - timedelta(days=3))
    agent = org.add_agent("Front desk (simulated)")
    disposition = org.add_disposition(agent)
    calls = org.add_calls(agent, 200, over=timedelta(days=10))
    test_run = org.add_test_run(disposition, calls[:20])
    for letter in "AB":
        org.correct(test_run, calls[0], org.value_ids(disposition)[0], by=org.add_member("Reviewer", letter))

    def keep_time(request: object) -> None:
        """An organization's clock stands still unless it is moved, and `doctor` compares it with this machine's."""
        org.now = utc_now()

    with Simulator(org) as api:
        api.intercept = keep_time
        yield api.url, org.api_key


if __name__ == "__main__":
    with suppress(KeyboardInterrupt), simulated_bland() as (url, key):
        print(f"In the terminal where you follow the guide, run:\n\n  export BLAND_BASE_URL={url}\n")
        print(f"Ctrl-C stops the simulator. The API key is {key}", flush=True)
        Event().wait()
