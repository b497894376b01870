import hashlib
import json
import subprocess

import pytest

from tests.project import require_tool
from tests.s3.store import erase, export


def manifests(store):
    return [json.loads(store.read(name)) for name in store.names() if name.endswith("manifest.json")]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_the_trail_goes_up_with_a_signed_manifest_last(filled, store, proxy, tmp_path, suffix):
    export(filled, store, "--format", suffix, "--sse", "AES256")
    rows, signature, manifest = proxy.uploaded()
    assert rows.startswith("snapshot-000000001/")
    assert manifest.endswith("/manifest.json")
    assert store.head(rows)["ServerSideEncryption"] == "AES256"
    filled.run("export", suffix, "--output", tmp_path / "local")
    content = (tmp_path / "local").read_bytes()
    assert store.read(rows) == content
    listed = {"path": f"audit_trail.{suffix}", "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
    assert manifests(store)[0]["files"] == [listed | {"rows": 1}]

    (tmp_path / "signature").write_bytes(store.read(signature))
    check = [require_tool("ssh-keygen", "install OpenSSH"), "-Y", "verify", "-f", filled.signers, "-I", "archiver"]
    subprocess.run(
        [*check, "-n", "archiver-export", "-s", tmp_path / "signature"], input=store.read(manifest), check=True
    )


def test_a_repeat_writes_nothing_even_after_later_snapshots(filled, revise, store, proxy):
    export(filled, store)
    revise()
    proxy.reset()
    assert "already in" in export(filled, store, "--at", 1)
    assert proxy.writes() == []


def test_other_selections_and_contents_of_one_snapshot_never_collide(filled, seeded, store):
    for options in ([], ["--call", seeded.calls[0]], ["--format", "csv"], ["--query", "SELECT 1"]):
        export(filled, store, *options)
    erase(filled, seeded.calls[0])
    export(filled, store)
    assert [manifest["snapshot"] for manifest in manifests(store)] == [1] * 5


def test_an_export_that_was_cut_off_has_no_manifest_and_is_finished_by_a_repeat(filled, store, proxy):
    proxy.refuse(lambda request: request.method == "PUT" and request.name.endswith(".sig"))
    export(filled, store, code=1)
    assert manifests(store) == []
    proxy.reset()
    export(filled, store)
    assert len(proxy.uploaded()) == 2


def test_a_lock_covers_every_object_of_an_export(filled, vault):
    export(filled, vault, "--lock", "governance", "--lock-days", 1)
    assert [vault.head(name)["ObjectLockMode"] for name in vault.names()] == ["GOVERNANCE"] * 3


def test_scheduled_increments_share_one_output(project, revise, store):
    project.configure(f'[[export]]\nexporter = "s3"\noutput = "{store.url}"\nincremental = true\n')
    revise()
    revise()
    assert [json.loads(store.read(name))["revision"] for name in store.names() if name.endswith(".jsonl")] == [1, 2]
