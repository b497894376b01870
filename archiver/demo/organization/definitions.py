"""Members, agents, and dispositions with their versions and judges."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from uuid import UUID, uuid5

from archiver.demo import shapes
from archiver.demo.content import MAX_VALUES, Json, label, schema
from archiver.demo.organization.state import State, atomic
from archiver.demo.shapes import timestamp


class Definitions(State):
    @atomic
    def add_member(self, first: str = "Reviewer", last: str = "A") -> str:
        user_id = self.content.uuid()
        self.members[user_id] = shapes.member(user_id, first, last, self.content.phone_number())
        return user_id

    @atomic
    def add_agent(self, name: str | None = None) -> str:
        agent_id = self.content.uuid()
        name = name or f"Simulated agent {len(self.agents) + 1}"
        self.agents[agent_id] = shapes.agent(agent_id, self.id, name, self.now)
        return agent_id

    @atomic
    def delete_agent(self, agent_id: str) -> None:
        self.agents[agent_id]["deleted_at"] = timestamp(self.now)
        self.deleted.add(agent_id)

    @atomic
    def restore_agent(self, agent_id: str) -> None:
        self.agents[agent_id]["deleted_at"] = None
        self.deleted.discard(agent_id)

    @atomic
    def add_disposition(
        self,
        agent_id: str,
        key: str | None = None,
        name: str | None = None,
        values: int = 6,
        channels: list[str] | None = None,
    ) -> str:
        disposition_id = self.content.uuid()
        key = key or (f"call_review_{len(self.dispositions) + 1}" if self.dispositions else "call_review")
        draft = shapes.definition(name or label(key), self.content.questions(values, set()))
        if channels is not None:
            draft["channels"] = channels
        _check_size(draft)
        self.dispositions[disposition_id] = shapes.disposition(disposition_id, agent_id, key, draft, self.now)
        self.owners[disposition_id] = agent_id
        self.versions[disposition_id] = []
        self._publish(disposition_id, draft)
        return disposition_id

    @atomic
    def publish(
        self,
        disposition_id: str,
        rename: Mapping[str, str] | None = None,
        retype: Mapping[str, str] | None = None,
        add: int = 0,
        drop: Iterable[str] = (),
        new_rubric: Iterable[str] = (),
    ) -> str:
        """Publish a new version. Every key names a value as it is in the version published now."""
        draft = deepcopy(self._version(disposition_id)["definition"])
        by_key = {value["key"]: value for value in draft["values"]}
        for key, kind in (retype or {}).items():
            by_key[key]["schema"] = schema(kind)
        for key, new_key in (rename or {}).items():
            by_key[key].update(key=new_key, label=label(new_key))
        for key in new_rubric:
            del by_key[key]["source"]["judgeVersionId"]
        for key in drop:
            draft["values"].remove(by_key[key])
        draft["values"] += self.content.questions(add, {*by_key, *(rename or {}).values()})
        _check_size(draft)
        return self._publish(disposition_id, draft)

    def value_ids(self, disposition_id: str) -> list[str]:
        return [value["id"] for value in self._version(disposition_id)["definition"]["values"]]

    @atomic
    def delete_disposition(self, disposition_id: str) -> None:
        self.deleted.add(disposition_id)

    @atomic
    def restore_disposition(self, disposition_id: str) -> None:
        self.deleted.discard(disposition_id)

    @atomic
    def disable_disposition(self, disposition_id: str) -> None:
        self.dispositions[disposition_id].update(state="disabled", updatedAt=timestamp(self.now))

    def _publish_judge(self, agent_id: str, value: Json) -> None:
        judge_id = str(uuid5(UUID(value["id"]), "judge"))
        number = 1 + sum(version["judgeId"] == judge_id for version in self.judge_versions.values())
        version = shapes.judge_version(judge_id, number, value["label"])
        self.judge_versions[version["id"]] = version
        self.owners |= {judge_id: agent_id, version["id"]: judge_id}
        value["source"].update(judgeId=judge_id, judgeVersionId=version["id"])

    def _publish(self, disposition_id: str, definition: Json) -> str:
        for value in definition["values"]:
            if value["source"]["kind"] == "judge" and "judgeVersionId" not in value["source"]:
                self._publish_judge(self.owners[disposition_id], value)
        version_id, number = self.content.uuid(), len(self.versions[disposition_id]) + 1
        self.versions[disposition_id].append(
            {
                "id": version_id,
                "dispositionId": disposition_id,
                "versionNumber": number,
                "definition": definition,
                "publishedAt": timestamp(self.now),
            }
        )
        self.dispositions[disposition_id].update(
            publishedVersionId=version_id,
            publishedVersionNumber=number,
            draftRevision=number,
            draftValueCount=len(definition["values"]),
            updatedAt=timestamp(self.now),
        )
        return version_id

    def _version(self, disposition_id: str, version_id: str | None = None) -> Json:
        wanted = version_id or self.dispositions[disposition_id]["publishedVersionId"]
        return {version["id"]: version for version in self.versions[disposition_id]}[wanted]


def _check_size(definition: Json) -> None:
    if len(definition["values"]) > MAX_VALUES:
        raise ValueError(f"A disposition has at most {MAX_VALUES} values")
