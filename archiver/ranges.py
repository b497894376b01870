"""Sets of whole numbers, written as sorted ranges that do not touch. A range includes its start and not its end."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

Ranges = list[tuple[int, int]]
NO_END = 2**63 - 1
EVERYTHING: Ranges = [(0, NO_END)]


def add(ranges: Ranges, start: int, end: int) -> Ranges:
    return union([*ranges, (start, end)])


def of(numbers: Iterable[int]) -> Ranges:
    return union((number, number + 1) for number in numbers)


def union(pieces: Iterable[tuple[int, int]]) -> Ranges:
    merged: Ranges = []
    for low, high in sorted(pieces):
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


def count(ranges: Ranges) -> int:
    return sum(high - low for low, high in ranges)


def within(ranges: Ranges, start: int, end: int) -> Ranges:
    """The numbers from `start` to `end` that are in the ranges. It is quick however many ranges there are."""
    first = bisect_right(ranges, start, key=lambda piece: piece[1])
    last = bisect_left(ranges, end, key=lambda piece: piece[0])
    return [(max(low, start), min(high, end)) for low, high in ranges[first:last]]


def overlaps(ranges: Ranges, start: int, end: int) -> bool:
    return any(max(low, start) < min(high, end) for low, high in ranges)


def at_most(ranges: Ranges, count: int) -> Ranges:
    """Join the nearest ranges until there are no more than `count`. That adds numbers, and loses none."""
    ranges = list(ranges)
    while len(ranges) > count:
        at = min(range(len(ranges) - 1), key=lambda at: ranges[at + 1][0] - ranges[at][1])
        ranges[at : at + 2] = [(ranges[at][0], ranges[at + 1][1])]
    return ranges
