"""The list of text conversations, which sorts, filters and pages in a way of its own."""

import json
import operator
from datetime import datetime
from math import ceil
from typing import Any

from archiver.demo.content import Json
from archiver.demo.faults import Reply, encode
from archiver.demo.parameters import Query, bad_request, integer

_OPERATORS = {"eq": operator.eq, "gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def list_conversations(conversations: list[Json], query: Query, page_size: int) -> Reply:
    sort_by = query.get("sortBy", "created_at")
    try:
        for wanted in json.loads(query.get("filters", "[]")):
            field, compare = wanted["field"], _OPERATORS[wanted["operator"]]
            value = _comparable(field, wanted["value"])
            conversations = [row for row in conversations if compare(_comparable(field, row[field]), value)]
        conversations = sorted(conversations, key=lambda row: row[sort_by], reverse=query.get("sortDir") != "asc")
    except KeyError, TypeError, ValueError:
        raise bad_request("Invalid filters or sortBy") from None
    page = max(integer(query, "page", 1), 1)
    pagination = {
        "totalItems": len(conversations),
        "totalPages": ceil(len(conversations) / page_size),
        "currentPage": page,
        "pageSize": page_size,
    }
    rows = conversations[(page - 1) * page_size : page * page_size]
    return Reply(200, encode({"data": rows, "errors": None, "extra": {"pagination": pagination}}))


def _comparable(field: str, value: Any) -> Any:
    return datetime.fromisoformat(value) if field.endswith("_at") else value
