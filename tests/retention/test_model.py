"""Held and young calls are always whole, destroyed ones are nowhere, and every checkpoint still verifies."""

from tests.retention.model import Story


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(1, 9) if metafunc.config.getoption("--soak") else [1])


def test_any_mix_with_a_mirror_in_a_folder_agrees_with_the_model(project, monkeypatch, soak, seed):
    mirror = project.directory / "mirror"

    def contents():
        return ((path.name, path.read_bytes()) for path in mirror.rglob("*") if path.is_file())

    story = Story(project, seed, monkeypatch, mirror, 'exporter = "mirror"', contents)
    story.play(rounds=8 if soak else 1)
    assert story.seen >= {"erased", "expired", "held from erasure", "held from expiry", "packed"}
