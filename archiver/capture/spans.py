"""Sets of whole numbers as sorted, disjoint, half-open spans: the work that is still owed."""

Spans = list[tuple[int, int]]
END = 2**63 - 1
EVERYTHING: Spans = [(0, END)]
_MOST_SPANS = 64


def add(spans: Spans, low: int, high: int) -> Spans:
    merged: Spans = []
    for start, stop in sorted([*spans, (low, high)]):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        elif start < stop:
            merged.append((start, stop))
    return _few(merged)


def remove(spans: Spans, low: int, high: int) -> Spans:
    pieces = [piece for start, stop in spans for piece in ((start, min(stop, low)), (max(start, high), stop))]
    return _few([(start, stop) for start, stop in pieces if start < stop]) if low < high else spans


def _few(spans: Spans) -> Spans:
    """Spans go in every log entry. Joining the nearest ones owes a little more, never less."""
    while len(spans) > _MOST_SPANS:
        at = min(range(len(spans) - 1), key=lambda at: spans[at + 1][0] - spans[at][1])
        spans[at : at + 2] = [(spans[at][0], spans[at + 1][1])]
    return spans
