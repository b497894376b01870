"""The peer: the same capture as a dlt pipeline that keeps history, into `bland.duckdb` in the current folder.

It has parallel transformers at the archiver's concurrency, a normalizer on every core, SCD2 merges, nested
tables and Parquet loading. It runs in its own environment, and prints the number of production runs loaded.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dlt  # type: ignore[import-not-found]
from dlt.common import json  # type: ignore[import-not-found]

from benchmarks.plain_client import Json, PlainClient, history_paths
from benchmarks.workloads import CONCURRENCY

SETTINGS = {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "EXTRACT__WORKERS": str(CONCURRENCY),
    "NORMALIZE__WORKERS": str(os.cpu_count()),
    # The normalizer shares out whole files, so a large table must be split to use more than one core.
    "SOURCES__DATA_WRITER__FILE_MAX_BYTES": str(8 * 2**20),
}
SCD2 = {"disposition": "merge", "strategy": "scd2"}


def resources(client: PlainClient) -> list[Any]:
    all_agents = client.agents()

    def table(name: str, items: Any) -> Any:
        return dlt.resource(items, name=name, write_disposition=SCD2)

    def each(parent: Any, name: str, split: Any, fetch: Any) -> Any:
        """A table filled by one request, on dlt's thread pool, for each part of a page of its parent."""

        def transform(page: list[Json]) -> Iterator[Any]:
            for part in split(page):
                yield dlt.defer(fetch)(part)

        return dlt.transformer(transform, data_from=parent, name=name, write_disposition=SCD2)

    def per_agent(calls: list[Json]) -> list[tuple[Json, list[Json]]]:
        return [(agent, calls) for agent in all_agents]

    agents = table("agents", iter([all_agents]))
    calls = table("calls", client.call_batches())
    dispositions = each(agents, "dispositions", list, client.dispositions)
    test_runs = each(dispositions, "test_runs", list, client.test_runs)
    rows = each(test_runs, "test_rows", list, client.rows)
    return [
        agents,
        calls,
        dispositions,
        test_runs,
        rows,
        each(agents, "members", lambda page: [page[0]["org_id"]], client.members),
        each(dispositions, "versions", list, client.versions),
        each(dispositions, "backfills", list, client.backfills),
        each(rows, "annotation_revisions", history_paths, client.revisions),
        each(calls, "production_runs", per_agent, lambda batch: client.production_runs(*batch)),
    ]


def main() -> None:
    os.environ.update(SETTINGS)
    pipeline = dlt.pipeline(
        "bland",
        pipelines_dir=str(Path("pipelines").resolve()),
        destination=dlt.destinations.duckdb(str(Path("bland.duckdb").resolve())),
        dataset_name="archive",
    )
    # dlt's own parser is faster than the standard library's.
    pipeline.run(resources(PlainClient(json.loadb)), loader_file_format="parquet")
    print(pipeline.last_trace.last_normalize_info.row_counts["production_runs"])


if __name__ == "__main__":
    main()
