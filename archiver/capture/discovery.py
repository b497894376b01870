"""Finding the agents, members and dispositions, and which of them are in scope."""

from dataclasses import dataclass

import msgspec

from archiver.bland import shapes
from archiver.bland.api import MOST_AGENTS, Bland
from archiver.bland.errors import BlandError, ForbiddenError, NotFoundError
from archiver.bland.where import Where
from archiver.capture.agents import Agent, Disposition
from archiver.capture.changes import Item
from archiver.capture.failures import Failures
from archiver.capture.options import Options, is_named
from archiver.capture.progress import Progress
from archiver.capture.record_keys import key_of
from archiver.capture.recorder import Recorder
from archiver.capture.tasks import for_each, together
from archiver.errors import ArchiverError, UsageError
from archiver.ranges import EVERYTHING


class WrongOrganizationError(UsageError):
    code = "wrong_organization"


class EmptyScopeError(UsageError):
    code = "empty_scope"


class DispositionsOffError(ArchiverError):
    code = "dispositions_off"


@dataclass
class Discovery:
    bland: Bland
    recorder: Recorder
    failures: Failures
    progress: Progress
    options: Options

    async def find_agents(self) -> list[Agent]:
        """The agents in scope, each with its dispositions. Those that Bland lists no more are among them."""
        bodies = await self.bland.agents()
        org_id = await self._check_organization(bodies)
        agents = self._agents_in_scope(listed_ids=await self._store_agents(bodies))
        await together(self._read_members(org_id), for_each(agents, self._read_dispositions, self.options.workers))
        errors = [agent.error for agent in agents if agent.listed]
        if errors and all(isinstance(error, NotFoundError | ForbiddenError) for error in errors):
            raise DispositionsOffError(
                f"Dispositions are not available to this organization or key. {errors[0]} "
                "Ask Bland to turn them on for the organization."
            )
        self._add_dispositions_in_scope(agents)
        return agents

    async def _check_organization(self, bodies: list[bytes]) -> str | None:
        """Returns its id. Under another organization's key, everything stored would be marked missing."""
        stored = [agent for agent, _ in self.recorder.stored_children("agent", shapes.Agent, Where())]
        listed = [agent for body in bodies if (agent := shapes.read(body, shapes.Agent))]
        ours, theirs = _org_ids(stored), _org_ids(listed)
        if ours and not ours & theirs and not {agent.id for agent in listed} & {agent.id for agent in stored}:
            advice = f"This archive belongs to organization {min(ours)}. Use its key, or start another archive."
            if theirs:
                raise WrongOrganizationError(f"The API key belongs to organization {min(theirs)}. {advice}")
            try:
                await self.bland.members(min(ours))
            except ForbiddenError, NotFoundError:
                raise WrongOrganizationError(f"The API key shows no agent and no member of ours. {advice}") from None
        return min(theirs or ours, default=None)

    async def _store_agents(self, bodies: list[bytes]) -> set[str]:
        """Returns the ids in the list. Agents that the config names are fetched by id if the list is full."""
        recorder, capped = self.recorder, len(bodies) >= MOST_AGENTS
        listed = recorder.store_children("agent", bodies, shapes.Agent, Where(), whole=not capped)
        detail = f"Bland lists at most {MOST_AGENTS} agents. Name any others by id under `agents` in the config."
        recorder.gaps.set("capped_list", Where(), detail if capped else None, "agents")
        for name in self.options.settings.agents or []:
            if capped and shapes.is_uuid(name) and not recorder.versions.get("agent", name.lower()):
                with self.failures.attempt("the agent", Where(name)):
                    recorder.store_children("agent", [await self.bland.agent(name)], shapes.Agent, Where(), whole=False)
        return {agent.id for agent in listed}

    def _agents_in_scope(self, listed_ids: set[str]) -> list[Agent]:
        names = self.options.settings.agents
        known = [fields for fields, _ in self.recorder.stored_children("agent", shapes.Agent, Where())]
        self._check_names("agents", names, [(agent.id, agent.name) for agent in known])
        agents = []
        for fields in known:
            if is_named(names, fields.id, fields.name):
                progress = self.progress.agent(fields.id)
                if progress.gone and (fields.id in listed_ids or self.options.full):
                    progress.gone, progress.new = False, EVERYTHING
                if not progress.gone:
                    agents.append(Agent(fields.id, listed=fields.id in listed_ids))
        return agents

    def _add_dispositions_in_scope(self, agents: list[Agent]) -> None:
        names = self.options.settings.dispositions
        known: list[tuple[object, ...]] = []
        for agent in agents:
            for fields, stored in self.recorder.stored_children("disposition", shapes.Disposition, Where(agent.id)):
                known.append((fields.id, fields.key, fields.name))
                if is_named(names, fields.id, fields.key, fields.name):
                    version = fields.published_version_id if isinstance(fields.published_version_id, str) else None
                    may_exist = not stored.missing or self.recorder.doubts.is_open(Where(agent.id), "disposition")
                    scores = may_exist and version is not None and fields.state != "disabled"
                    where = Where(agent.id, fields.id)
                    agent.dispositions.append(Disposition(where, version, not stored.missing, stored.seq, scores))
        self._check_names("dispositions", names, known)

    def _check_names(self, setting: str, names: list[str] | None, known: list[tuple[object, ...]]) -> None:
        """`known` has the identifiers of each thing that the setting could name."""
        unknown = [name for name in names or [] if not any(is_named([name], *thing) for thing in known)]
        topic = f"all the {setting} in the config"
        if not unknown:
            self.failures.succeed(topic, Where())
            return
        reason = f"Nothing in Bland matches {', '.join(map(repr, unknown))}. Correct `{setting}` in the config."
        if unknown == names and not self.failures.problems:
            raise EmptyScopeError(reason)
        self.failures.fail(topic, Where(), "unknown_name", reason)

    async def _read_members(self, org_id: str | None) -> None:
        if org_id is None:
            return
        with self.failures.attempt("members", Where(), optional=True):
            try:
                bodies = await self.bland.members(org_id)
            except NotFoundError as error:
                raise ForbiddenError(str(error), error.reason) from None
            items = []
            for body in bodies:
                member = shapes.read(body, shapes.Member) or shapes.Member()
                if isinstance(member.user_id, str) and member.user_id:
                    items.append(Item(key_of(member.user_id), msgspec.json.encode(member), Where()))
                else:
                    self.recorder.keep_unidentified("member", msgspec.json.encode(member), Where())
            kept_out = self.recorder.erased.includes_member
            self.recorder.store("member", [item for item in items if not kept_out(item.key)])
            if len(items) == len(bodies):
                self.recorder.mark_others_missing("member", Where(), {item.key for item in items})

    async def _read_dispositions(self, agent: Agent) -> None:
        recorder, where = self.recorder, Where(agent.id)
        with self.failures.attempt("dispositions", where):
            try:
                bodies = await self.bland.dispositions(where)
            except BlandError as error:
                if agent.listed or not (isinstance(error, NotFoundError) and error.denies("agent")):
                    agent.error = error
                    raise
                agent.denied, bodies = True, []
                recorder.mark_missing([recorder.versions.get("agent", key_of(agent.id))])
            found = recorder.identify("disposition", bodies, shapes.Disposition, where)
            shown = {key_of(*where, fields.id): (fields, body) for fields, body in found}
            stored = recorder.versions.under("disposition", key_of(*where))
            wanted = [
                Item(key, body, where)
                for key, (fields, body) in shown.items()
                if key in stored or is_named(self.options.settings.dispositions, fields.id, fields.key, fields.name)
            ]
            recorder.store("disposition", wanted)
            if len(found) == len(bodies):
                recorder.mark_others_missing("disposition", where, set(shown))


def _org_ids(agents: list[shapes.Agent]) -> set[str]:
    return {agent.org_id for agent in agents if isinstance(agent.org_id, str)}
