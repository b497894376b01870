"""Sets of whole numbers, written as sorted ranges that do not touch. A range includes its start and not its end."""

Ranges = list[tuple[int, int]]
NO_END = 2**63 - 1
EVERYTHING: Ranges = [(0, NO_END)]


def add(ranges: Ranges, start: int, end: int) -> Ranges:
    merged: Ranges = []
    for low, high in sorted([*ranges, (start, end)]):
        if merged and low <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        elif low < high:
            merged.append((low, high))
    return merged


def remove(ranges: Ranges, start: int, end: int) -> Ranges:
    if start >= end:
        return ranges
    below = [(low, min(high, start)) for low, high in ranges if low < start]
    above = [(max(low, end), high) for low, high in ranges if high > end]
    return below + above


def left_out(ranges: Ranges, start: int, end: int) -> Ranges:
    """The numbers from `start` to `end` that are in none of the ranges."""
    rest = add([], start, end)
    for low, high in ranges:
        rest = remove(rest, low, high)
    return rest


def overlaps(ranges: Ranges, start: int, end: int) -> bool:
    return any(max(low, start) < min(high, end) for low, high in ranges)


def at_most(ranges: Ranges, count: int) -> Ranges:
    """Join the nearest ranges until there are no more than `count`. That adds numbers, and loses none."""
    ranges = list(ranges)
    while len(ranges) > count:
        at = min(range(len(ranges) - 1), key=lambda at: ranges[at + 1][0] - ranges[at][1])
        ranges[at : at + 2] = [(ranges[at][0], ranges[at + 1][1])]
    return ranges
