"""The public API, which `archiver.api` lists. It loads on first use, so that `archiver --help` stays quick."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archiver.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Python also asks here for a submodule before it imports one.
        if not find_spec(f"archiver.{name}"):
            api = import_module("archiver.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'archiver' has no attribute {name!r}")
