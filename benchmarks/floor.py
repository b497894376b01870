"""The floor: download a first capture's responses with httpx, parse them with `json`, and keep nothing.

Prints the number of production runs seen.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from benchmarks.plain_client import Json, PlainClient, history_paths
from benchmarks.workloads import CONCURRENCY


def main() -> None:
    client = PlainClient()

    def count_runs(agent: Json, calls: list[Json]) -> int:
        return len(client.production_runs(agent, calls))

    def read_rows(test_run: Json) -> list[str]:
        return history_paths(client.rows(test_run))

    agents = client.agents()
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        others = [pool.submit(client.members, agents[0]["org_id"])]
        dispositions = list(chain.from_iterable(pool.map(client.dispositions, agents)))
        others += [pool.submit(read, item) for item in dispositions for read in (client.versions, client.backfills)]
        histories = pool.map(read_rows, chain.from_iterable(pool.map(client.test_runs, dispositions)))
        counts = [pool.submit(count_runs, agent, calls) for calls in client.call_batches() for agent in agents]
        others += [pool.submit(client.revisions, path) for path in chain.from_iterable(histories)]
        for future in others:
            future.result()
        print(sum(count.result() for count in counts))


if __name__ == "__main__":
    main()
