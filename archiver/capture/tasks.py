"""Running coroutines side by side, where the first exception stops the rest."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable


async def together(*jobs: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def for_each[T](items: Iterable[T], job: Callable[[T], Awaitable[None]], workers: int) -> None:
    """Takes an item only when a worker is free, so `items` may be endless, or depend on what is done."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await job(item)

    await together(*(work() for _ in range(workers)))
