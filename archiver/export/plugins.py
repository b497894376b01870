"""Loading plugins one by one, since pluggy's own loader stops at the first that fails and hides a twin."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

import click
import pluggy

from archiver.errors import UsageError, nearest_hint
from archiver.export import hooks
from archiver.export.job import Exporter
from archiver.paths import with_home
from archiver.repository.replication.folder import FolderStorage
from archiver.repository.replication.storage import Storage

OWN_DISTRIBUTION = "bland-archiver"
SHARED_OPTIONS = (
    *("output", "table", "query", "at", "since", "until", "agent", "disposition", "call", "call_ids"),
    *("after_snapshot", "sample", "seed", "redact"),
)


@dataclass(frozen=True)
class Provided[T: (Exporter, click.Command)]:
    thing: T
    distribution: str


@dataclass
class Plugins:
    manager: pluggy.PluginManager
    exporters: dict[str, Provided[Exporter]] = field(default_factory=dict)
    commands: dict[str, Provided[click.Command]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def exporter(self, name: str) -> Exporter:
        if name not in self.exporters:
            hint = nearest_hint(name, self.exporters, "`archiver plugins` lists them.")
            raise UsageError(" ".join([f"There is no exporter named {name!r}.", hint, *self.problems]))
        return self.exporters[name].thing

    def listing(self) -> list[tuple[str, str, str, str]]:
        """The name, kind, distribution and first line of help of all that is provided."""
        kinds: dict[str, Mapping[str, Provided[Any]]] = {"exporter": self.exporters, "command": self.commands}
        return [
            (name, kind, provided.distribution, (provided.thing.help or "").strip().partition("\n")[0])
            for kind, found in kinds.items()
            for name, provided in sorted(found.items())
        ]

    def _add[T: (Exporter, click.Command)](
        self, found: dict[str, Provided[T]], thing: T, kind: str, distribution: str
    ) -> None:
        name = thing.name or ""
        if name in found:
            first = found[name].distribution
            self.problems.append(f"{first} and {distribution} both provide the {kind} {name}; {first}'s is used.")
        else:
            found[name] = Provided(thing, distribution)


def load_plugins() -> Plugins:
    """Built-in plugins come first, so that installing another cannot change what `csv` means."""
    plugins = Plugins(pluggy.PluginManager(hooks.PROJECT))
    plugins.manager.add_hookspecs(hooks)
    points = [(point.dist.name if point.dist else "", point) for point in entry_points(group=hooks.PROJECT)]
    for distribution, point in sorted(points, key=lambda p: (p[0] != OWN_DISTRIBUTION, p[0], p[1].name)):
        label = f"{distribution}:{point.name}"
        try:
            plugin = point.load()
            plugins.manager.register(plugin, label)
            plugins.manager.check_pending()  # A misspelt hook would otherwise do nothing, silently.
            others = plugins.manager.get_plugins() - {plugin}
            exporters, commands = (
                [thing for things in plugins.manager.subset_hook_caller(hook, others)() for thing in things]
                for hook in ("archiver_exporters", "archiver_commands")
            )
            _check(exporters, commands)
        except (Exception, SystemExit) as error:
            if plugins.manager.has_plugin(label):
                plugins.manager.unregister(name=label)
            plugins.problems.append(
                f"The plugin {point.name} of {distribution} failed to load ({type(error).__name__}: {error}). "
                "Upgrade or uninstall it."
            )
            continue
        for exporter in exporters:
            plugins._add(plugins.exporters, exporter, "exporter", distribution)
        for command in commands:
            plugins._add(plugins.commands, command, "command", distribution)
    return plugins


def open_storage(address: str) -> AbstractContextManager[Storage]:
    """A folder, or whatever a plugin makes of a URL."""
    if "://" not in address:
        if not (folder := with_home(address)).is_dir():
            raise UsageError(f"There is no folder {address}. Give a folder, or an address such as s3://BUCKET/PREFIX.")
        return nullcontext(FolderStorage(folder))
    storage: AbstractContextManager[Storage] | None = load_plugins().manager.hook.archiver_storage(url=address)
    if storage is None:
        raise UsageError(f"No plugin can open {address}. Give a folder, or an address such as s3://BUCKET/PREFIX.")
    return storage


def _check(exporters: list[object], commands: list[object]) -> None:
    if not all(isinstance(command, click.Command) for command in commands):
        raise TypeError("archiver_commands must return a list of click commands")
    for exporter in exporters:
        if not isinstance(exporter, Exporter):
            raise TypeError("archiver_exporters must return a list of Exporter")
        for option in exporter.options:
            for spelling in (*option.opts, option.name or ""):
                if spelling.lstrip("-").replace("-", "_") in (*SHARED_OPTIONS, "o"):
                    raise ValueError(f"the option {spelling} belongs to every exporter")
