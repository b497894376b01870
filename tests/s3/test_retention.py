"""The mix of captures, holds, erasures and expiry, with a mirror in a bucket that keeps versions."""

from tests.retention.model import Story


def test_no_object_version_keeps_a_destroyed_call(project, vault, monkeypatch, soak):
    def contents():
        for name, version in vault.versions("records/"):
            yield name, vault.s3.get_object(**vault.at(name), VersionId=version)["Body"].read()

    story = Story(project, 2, monkeypatch, vault.url, 'exporter = "s3"\noptions = { mirror = true }', contents)
    story.play(rounds=8 if soak else 1)
    assert story.seen >= {"erased", "expired", "packed"}
