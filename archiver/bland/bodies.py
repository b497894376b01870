"""Reading responses in bounded memory, however many arrive at once."""

import asyncio
import io
from contextlib import AsyncExitStack

import httpx

from archiver.bland.errors import BlandError, TooLargeError

MOST_RESPONSE_BYTES = 64 << 20
_SHARED_BYTES = 24 << 20


class BodyReader:
    """Each request in flight has an equal share of memory. Responses that outgrow it are read on one at a time."""

    def __init__(self, concurrency: int) -> None:
        self._share = _SHARED_BYTES // concurrency
        self._turn = asyncio.Lock()

    async def read(self, response: httpx.Response, deadline: asyncio.Timeout) -> bytes:
        if "," in response.headers.get("content-encoding", ""):
            raise BlandError("Bland's answer is compressed more than once, so its size cannot be bounded.")
        body, has_the_turn = io.BytesIO(), False
        async with AsyncExitStack() as stack:
            async for chunk in response.aiter_bytes():
                body.write(chunk)
                if body.tell() > MOST_RESPONSE_BYTES:
                    raise TooLargeError(f"Bland's answer passed the limit of {MOST_RESPONSE_BYTES >> 20} MiB.")
                if body.tell() > self._share and not has_the_turn:
                    await self._take_turn(stack, deadline)
                    has_the_turn = True
        return body.getvalue()

    async def _take_turn(self, stack: AsyncExitStack, deadline: asyncio.Timeout) -> None:
        """The wait is ours and not Bland's, so it does not count towards the deadline."""
        now, ends_at = asyncio.get_running_loop().time, deadline.when()
        assert ends_at is not None
        if deadline.expired():  # It is about to cancel this task, and can no longer be moved.
            raise TimeoutError
        seconds_left = ends_at - now()
        deadline.reschedule(None)
        await stack.enter_async_context(self._turn)
        deadline.reschedule(now() + seconds_left)
