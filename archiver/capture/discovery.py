"""Finding the agents, members, dispositions and versions, and which of them are in scope."""

from dataclasses import dataclass, field

import msgspec

from archiver.bland import shapes
from archiver.bland.api import MOST_AGENTS, Where
from archiver.bland.errors import BlandError, ForbiddenError, NotFoundError
from archiver.capture import spans
from archiver.capture.recorder import Item, key_of
from archiver.capture.run import Run, is_named
from archiver.capture.tasks import for_each, together
from archiver.errors import ArchiverError, UsageError


class WrongOrganizationError(UsageError):
    code = "wrong_organization"


class EmptyScopeError(UsageError):
    code = "empty_scope"


class DispositionsOffError(ArchiverError):
    code = "dispositions_off"


@dataclass
class Disposition:
    where: Where
    published_version_id: str | None
    listed: bool


@dataclass
class Agent:
    id: str
    listed: bool
    dispositions: list[Disposition] = field(default_factory=list)
    """Those in scope, deleted ones included."""
    denied: bool = False
    """Unlisted, and Bland says that it does not exist."""
    error: BlandError | None = None


async def discover(run: Run) -> list[Agent]:
    bodies = await run.bland.agents()
    org_id = await _check_organization(run, bodies)
    capped = len(bodies) >= MOST_AGENTS
    listed = {agent.id for agent, _ in run.store_children("agent", bodies, shapes.Agent, Where(), not capped)}
    detail = f"Bland lists at most {MOST_AGENTS} agents. Name any others by id under `agents` in the config."
    run.recorder.set_gap("capped_list", Where(), detail if capped else None, "agents")
    for name in (run.settings.agents or []) if capped else []:
        if shapes.is_uuid(name) and not run.index.get("agent", name.lower()):
            with run.scope("the agent", Where(name)):
                run.store_children("agent", [await run.bland.agent(name)], shapes.Agent, Where(), whole=False)

    known = [fields for fields, _ in run.held("agent", shapes.Agent, Where())]
    _check_names(run, "agents", run.settings.agents, [(agent.id, agent.name) for agent in known])
    agents = []
    for fields in known:
        if is_named(run.settings.agents, fields.id, fields.name):
            progress = run.progress.agent(fields.id)
            if progress.gone and (fields.id in listed or run.full):
                progress.gone, progress.new = False, spans.EVERYTHING
            if not progress.gone:
                agents.append(Agent(fields.id, fields.id in listed))

    await together(
        _read_members(run, org_id), for_each(agents, lambda agent: _read_dispositions(run, agent), run.workers)
    )
    errors = [agent.error for agent in agents if agent.listed]
    if errors and all(isinstance(error, NotFoundError | ForbiddenError) for error in errors):
        raise DispositionsOffError(
            f"Dispositions are not available to this organization or key. {errors[0]} "
            "Ask Bland to turn them on for the organization."
        )
    _choose_dispositions(run, agents)
    return agents


async def _check_organization(run: Run, bodies: list[bytes]) -> str | None:
    def org_ids(agents: list[shapes.Agent]) -> set[str]:
        return {agent.org_id for agent in agents if isinstance(agent.org_id, str)}

    held = run.held("agent", shapes.Agent, Where())
    listed = [agent for body in bodies if (agent := shapes.read(body, shapes.Agent))]
    ours, theirs = org_ids([agent for agent, _ in held]), org_ids(listed)
    if ours and not ours & theirs and not {agent.id for agent in listed} & {agent.id for agent, _ in held}:
        advice = f"This archive belongs to organization {min(ours)}. Use its key, or start another archive."
        if theirs:
            raise WrongOrganizationError(f"The API key belongs to organization {min(theirs)}. {advice}")
        try:
            await run.bland.members(min(ours))
        except (ForbiddenError, NotFoundError):
            raise WrongOrganizationError(f"The API key shows no agent and no member of ours. {advice}") from None
    return min(theirs or ours, default=None)


def _check_names(run: Run, setting: str, names: list[str] | None, known: list[tuple[object, ...]]) -> None:
    unknown = [name for name in names or [] if not any(is_named([name], *thing) for thing in known)]
    topic = f"all the {setting} in the config"
    if not unknown:
        run.succeed(topic, Where())
        return
    reason = f"Nothing in Bland matches {', '.join(map(repr, unknown))}. Correct `{setting}` in the config."
    if unknown == names and not run.problems:
        raise EmptyScopeError(reason)
    run.fail(topic, Where(), "unknown_name", reason)


async def _read_members(run: Run, org_id: str | None) -> None:
    if org_id is None:
        return
    with run.scope("members", Where(), optional=True):
        try:
            bodies = await run.bland.members(org_id)
        except NotFoundError as error:
            raise ForbiddenError(str(error)) from None
        items = []
        for body in bodies:
            member = shapes.read(body, shapes.Member) or shapes.Member()
            if isinstance(member.user_id, str) and member.user_id:
                items.append(Item(key_of(member.user_id), msgspec.json.encode(member), Where()))
            else:
                run.recorder.keep_unidentified("member", msgspec.json.encode(member), Where())
        run.store_items("member", items, Where(), whole=len(items) == len(bodies))


async def _read_dispositions(run: Run, agent: Agent) -> None:
    where = Where(agent.id)
    with run.scope("dispositions", where):
        try:
            bodies = await run.bland.dispositions(where)
        except BlandError as error:
            if agent.listed or not (isinstance(error, NotFoundError) and error.denies("agent")):
                agent.error = error
                raise
            agent.denied, bodies = True, []
            run.recorder.mark_missing(filter(None, [run.index.get("agent", key_of(agent.id))]))
        found = run.recorder.identify("disposition", bodies, shapes.Disposition, where)
        held = run.index.under("disposition", key_of(*where))
        seen = {key_of(*where, fields.id): (fields, body) for fields, body in found}
        wanted = [
            Item(key, body, where)
            for key, (fields, body) in seen.items()
            if key in held or is_named(run.settings.dispositions, fields.id, fields.key, fields.name)
        ]
        run.recorder.store_list("disposition", wanted, held)
        if len(found) == len(bodies):
            run.recorder.mark_missing(state for key, state in held.items() if key not in seen)
            run.recorder.all_identified("disposition", where)


def _choose_dispositions(run: Run, agents: list[Agent]) -> None:
    known: list[tuple[object, ...]] = []
    for agent in agents:
        for fields, missing in run.held("disposition", shapes.Disposition, Where(agent.id)):
            known.append((fields.id, fields.key, fields.name))
            if is_named(run.settings.dispositions, *known[-1]):
                version = fields.published_version_id if isinstance(fields.published_version_id, str) else None
                agent.dispositions.append(Disposition(Where(agent.id, fields.id), version, not missing))
    _check_names(run, "dispositions", run.settings.dispositions, known)


async def read_versions(run: Run, disposition: Where) -> None:
    with run.scope("versions", disposition):
        held = run.index.under("disposition_version", key_of(*disposition))
        page = await run.bland.versions(disposition, None)
        bodies = page.items
        while page.extra is not None and page.items:
            # Versions never change, and pages are stored all at once, so a held one ends the new ones.
            oldest = shapes.read(page.items[-1], shapes.Identified)
            state = oldest and held.get(key_of(*disposition, oldest.id))
            if state and not state.missing and not run.full:
                break
            page = await run.bland.versions(disposition, page.extra)
            bodies = bodies + page.items
        run.store_children("disposition_version", bodies, shapes.Identified, disposition, page.extra is None)
