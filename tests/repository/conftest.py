import shutil

import pytest


def flip_a_bit(path, at=None, bit=0):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1 << bit
    path.chmod(0o600)
    path.write_bytes(content)


def problems(outcome):
    return {problem["code"] for problem in outcome["problems"]}


def first_record_file(project):
    return min(project.archive.glob("records/*"))


@pytest.fixture
def backup(corrected, tmp_path):
    return shutil.copytree(corrected.archive, tmp_path / "backup")
