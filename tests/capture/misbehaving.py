"""Ways for the simulator to give a well-formed answer that is wrong."""

import json
import re
from zlib import crc32

from archiver.demo import faults

ROUTES = {
    "agents": (r"/v2/agents", ["data"]),
    "members": (r".*/members", ["data"]),
    "dispositions": (r".*/dispositions", ["data", "dispositions"]),
    "versions": (r".*/versions", ["data", "versions"]),
    "test runs": (r".*/runs", ["data", "runs"]),
    "rows": (r".*/rows", ["data", "rows"]),
    "histories": (r".*/annotations/.*", ["data", "annotations"]),
    "call-runs": (r".*/call-runs", ["data", "runs"]),
    "calls": (r"/v1/calls", ["calls"]),
    "conversations": (r"/v1/sms/conversations", ["data"]),
    "backfills": (r".*/backfills/active", ["data"]),
    "judges": (r".*/judges/.*", ["data"]),
}
MANNERS = ("empty", "empty with its count", "cut short", "with holes")


def shortened(route, manner="empty"):
    """For `Simulator.rewrite`. An empty list says that it has nothing; the others keep Bland's count."""
    pattern, (*outer, name) = ROUTES[route]

    def rewrite(request, body):
        if not re.fullmatch(pattern, request.path):
            return body
        answer = json.loads(body)
        holder = answer[outer[0]] if outer else answer
        items = holder[name]
        if not isinstance(items, list):
            holder[name] = None if route == "backfills" else {}
        elif manner == "cut short":
            holder[name] = items[: len(items) // 2]
        elif manner == "with holes":
            holder[name] = [item for item in items if crc32(faults.encode(item)) % 3]
        else:
            holder[name] = []
        if manner == "empty":
            for counts in (holder, answer.get("extra", {}).get("pagination", {})):
                counts.update({key: 0 for key in ("total", "total_count", "count", "totalItems") if key in counts})
        return faults.encode(answer)

    return rewrite


def refusing(call_ids, reply=None):
    """For `Simulator.intercept`: fail every request for runs that names one of these calls."""

    def intercept(request):
        if set(call_ids) & set(request.query.get("callIds", "").split(",")):
            return reply or faults.failure(422, "UNPROCESSABLE", "Could not load a call")
        return None

    return intercept
