"""Large responses are read and stored a little at a time, with the same result."""

import asyncio

import httpx

from archiver.bland import bodies
from archiver.capture import rows
from tests.truth import assert_level


def test_nothing_is_lost_when_every_response_counts_as_large(project, seeded, monkeypatch):
    monkeypatch.setattr(bodies, "_SHARED_BYTES", 80)
    monkeypatch.setattr(rows, "_BYTES_AT_ONCE", 3000)
    project.snapshot()
    assert_level(project)


def test_a_large_response_waits_for_another_and_the_wait_is_no_timeout(monkeypatch):
    monkeypatch.setattr(bodies, "_SHARED_BYTES", 2)
    arrived = []

    async def read(reader, letter, pause, seconds):
        async def chunks():
            for _ in range(3):
                arrived.append(letter)
                yield letter * 2
                await asyncio.sleep(pause)

        async with asyncio.timeout(seconds) as deadline:
            return await reader.read(httpx.Response(200, content=chunks()), deadline)

    async def both():
        reader = bodies.BodyReader(concurrency=2)
        return await asyncio.gather(read(reader, b"a", pause=0.5, seconds=60), read(reader, b"b", pause=0, seconds=1))

    assert asyncio.run(both()) == [b"aaaaaa", b"bbbbbb"]
    assert b"".join(arrived) == b"abaabb"
