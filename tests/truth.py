"""What the simulated API could show, worked out from its state, and the same as an archive holds it."""

import json

import archiver


def _text(value):
    return json.dumps(value, sort_keys=True)


def _answer(result):
    return result["state"], _text(result["value"]) if "value" in result else None


def shown_by(org):
    def is_live(thing):
        return thing not in org.deleted and (thing not in org.owners or is_live(org.owners[thing]))

    runs = [run for run in org.test_runs if is_live(run)]
    production = [run for (call, _), run in org.production_runs.items() if is_live(call) and call not in org.unlisted]
    keys = {(run, value["id"]): value["key"] for run in runs for value in org.test_runs[run]["definition"]["values"]}
    return {
        "agents": {(agent["id"], agent["name"]) for agent in org.agents.values() if is_live(agent["id"])},
        "members": {(member["user_id"], member["member_email"]) for member in org.members.values()},
        "dispositions": {(d["id"], d["publishedVersionNumber"]) for d in org.dispositions.values() if is_live(d["id"])},
        "disposition_versions": {(v["id"],) for d, versions in org.versions.items() if is_live(d) for v in versions},
        "test_runs": {(r, org.test_runs[r]["status"], org.test_runs[r]["summary"]["correctionCount"]) for r in runs},
        "test_rows": {(run, row["callId"], row["status"]) for run in runs for row in org.rows[run]},
        "test_results": {
            (run, row["callId"], keys[run, result["valueId"]], *_answer(result))
            for run in runs
            for row in org.rows[run]
            for result in row["results"]
        },
        "annotation_revisions": {
            (a["id"], *cell, a["revision"], a["explanation"], *_answer(a["correctedResult"]))
            for cell, history in org.annotations.items()
            if is_live(cell[0])
            for a in history
        },
        "production_runs": {(run["id"], run["callId"], run["dispositionId"], run["status"]) for run in production},
        "production_results": {
            (run["id"], {v["id"]: v["key"] for v in run["values"]}[result["valueId"]], *_answer(result))
            for run in production
            for result in run["results"]
        },
    }


_COLUMNS = {
    "agents": "agent_id, name",
    "members": "user_id, member_email",
    "dispositions": "disposition_id, published_version_number",
    "disposition_versions": "version_id",
    "test_runs": "test_run_id, status, correction_count",
    "test_rows": "test_run_id, call_id, status",
    "test_results": "test_run_id, call_id, value_key, state, value",
    "annotation_revisions": "annotation_id, test_run_id, call_id, value_id, revision, explanation, corrected_state, "
    "corrected_value",
    "production_runs": "run_id, call_id, disposition_id, status",
    "production_results": "run_id, value_key, state, value",
}


def held_in(path, at=None):
    held = {}
    with archiver.open_archive(path, at) as archive:
        for table, columns in _COLUMNS.items():
            rows = archive.sql(f"SELECT {columns} FROM {table} WHERE missing_since IS NULL").fetchall()
            if columns.endswith("value"):
                rows = [(*row[:-1], row[-1] and _text(json.loads(row[-1]))) for row in rows]
            held[table] = set(rows)
            assert len(held[table]) == len(rows), f"{table} repeats a row"
    return held


def assert_level(project):
    assert held_in(project.archive) == shown_by(project.org)
