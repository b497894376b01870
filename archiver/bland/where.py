"""A place in Bland's hierarchy."""

from typing import NamedTuple


class Where(NamedTuple):
    """The ids in a request's path."""

    agent_id: str | None = None
    disposition_id: str | None = None
    test_run_id: str | None = None
    call_id: str | None = None
    value_id: str | None = None

    def ids(self) -> dict[str, str]:
        return {name: value for name, value in self._asdict().items() if value is not None}
