"""Seeded property tests of the small parts that everything rests on."""

import hashlib
import json
from random import Random

import pytest

from archiver import ranges
from archiver.jsontext import nests_deeper_than, same_json, without_lone_surrogates
from archiver.store.merkle import MerkleRoot, audit_paths, root_from_path
from archiver.store.parquet import FULL_FILE_BYTES, plan_merges
from tests.store.reference_reader import merkle_root


@pytest.mark.parametrize("count", [*range(18), 100])
def test_merkle_roots_and_paths_agree_with_the_rfcs_definition(count):
    leaves = [hashlib.sha256(bytes([n])).digest() for n in range(count)]
    tree = MerkleRoot()
    tree.extend(leaves)
    root = merkle_root(leaves)
    assert tree.hexdigest() == root.hex()
    for index, path in audit_paths(leaves, range(count)).items():
        assert root_from_path(leaves[index], index, count, path) == root
        assert root_from_path(leaves[index], index + 1, count, path) != root
        assert root_from_path(leaves[index], index, count, [*path, root]) is None


def random_json(random, depth):
    text = "".join(
        random.choices(['"', "\\", "[", "]", "{", "u", "d83d", "\ud83d", "\ude00", "é"], k=random.randrange(6))
    )
    if not depth:
        return random.choice([text, 1, True, None, 1.5])
    children = [random_json(random, random.choice([0, depth - 1])) for _ in range(random.randrange(4))]
    return children if random.random() < 0.5 else {f"{text}{n}": child for n, child in enumerate(children)}


def depth_of(value):
    children = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth_of, children), default=0) if isinstance(value, dict | list) else 0


def test_json_helpers_agree_with_a_parser():
    random = Random(1)
    for _ in range(3000):
        value = [random_json(random, random.randrange(7))]
        text = json.dumps(value).encode()
        assert nests_deeper_than(text, depth_of(value) - 1) and not nests_deeper_than(text, depth_of(value))
        assert same_json(text, json.dumps(value, indent=1, sort_keys=True).encode())
        repaired = without_lone_surrogates(text)
        expected = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        assert len(repaired) == len(text) and json.loads(repaired) == json.loads(expected)


def test_ranges_never_have_less_than_a_set_of_numbers_would():
    random = Random(2)
    for size in (60, 5000):
        owed, expected = [], set()
        for _ in range(500):
            low = random.randrange(size)
            high = low + random.randrange(8)
            if random.random() < 0.6:
                owed, expected = ranges.add(owed, low, high), expected | set(range(low, high))
            else:
                owed, expected = ranges.remove(owed, low, high), expected - set(range(low, high))
            owed = ranges.at_most(owed, 64)
            held = {number for start, stop in owed for number in range(start, stop)}
            assert held == expected if size == 60 else held >= expected and len(owed) <= 64
            rest = {number for start, stop in ranges.left_out(owed, low, high) for number in range(start, stop)}
            assert rest == set(range(low, high)) - held
            assert ranges.overlaps(owed, low, high) == bool(held & set(range(low, high)))


@pytest.mark.parametrize("most", [8, 48])
@pytest.mark.parametrize("typical", [3000, 2_000_000])
def test_merging_keeps_files_few_and_rewrites_each_byte_only_a_few_times(most, typical):
    random, sizes, rewritten = Random(3), [], 0
    for _ in range(5000):
        sizes.append(random.randrange(1, 2 * typical))
        for run in reversed(plan_merges(sizes, most)):
            sizes[run.start : run.stop] = [merged := sum(sizes[run.start : run.stop])]
            rewritten += merged
        assert sum(size < FULL_FILE_BYTES for size in sizes) <= most
    assert rewritten < 15 * sum(sizes)
