"""No key is ever destroyed, and a rotation that cannot finish is refused before it is committed."""

import errno
import os
import shutil
import subprocess

import pytest

from archiver.store.log import Log
from archiver.store.signing import SigningKey
from tests.project import Project, require_tool
from tests.sabotage import run_killed, steps_to_try


def keys_in(folder):
    private = [path for path in folder.iterdir() if path.read_bytes().startswith(b"-----BEGIN")]
    return {SigningKey.load(path).public_key for path in private}


@pytest.fixture
def key(corrected):
    return corrected.directory / "keys/signing_key"


@pytest.fixture
def supplied(tmp_path):
    path = tmp_path / "supplied"
    subprocess.run([require_tool("ssh-keygen", "install OpenSSH"), "-qt", "ed25519", "-N", "", "-f", path], check=True)
    return path


def cannot_replace(monkeypatch, path, code):
    """As the kernel answers for a file that is a mount point, or that lies on a read-only mount."""
    replace = os.replace

    def refusing(source, target):
        if target == path:
            raise OSError(code, os.strerror(code))
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)


def test_the_old_key_is_kept_and_the_configured_path_has_the_new_one(corrected, key):
    old = SigningKey.load(key).public_key
    assert "The old key is kept" in corrected.run("rotate-key").stderr
    new = Log(corrected.archive).head.key
    assert (SigningKey.load(key).public_key, keys_in(key.parent)) == (new, {old, new})
    assert len(list(key.parent.iterdir())) == 3


def test_links_stay_links_and_their_targets_are_rotated(corrected, key, tmp_path):
    vault = tmp_path / "vault"
    vault.mkdir()
    for path in (key, corrected.signers):
        path.symlink_to(path.rename(vault / path.name))
    old = SigningKey.load(key).public_key
    corrected.run("rotate-key")
    assert key.is_symlink() and corrected.signers.is_symlink()
    assert keys_in(vault) == {old, Log(corrected.archive).head.key}
    corrected.snapshot()
    corrected.run("verify", "--signers", vault / "allowed_signers")


def test_two_archives_that_share_a_key_both_go_on_whichever_rotates(corrected, key, org, api, tmp_path):
    (tmp_path / "second").mkdir()
    (tmp_path / "second/archive.toml").write_text(f'signing_key = "{key}"\nsigners = "{corrected.signers}"')
    second = Project(tmp_path / "second", org, api)
    for rotating in (corrected, second, corrected):
        rotating.run("rotate-key")
        for project in (corrected, second):
            project.snapshot()
            project.run("verify")


@pytest.mark.parametrize("code", [errno.EBUSY, errno.EROFS])
def test_a_mounted_key_is_rotated_only_to_one_that_the_user_supplies(corrected, key, supplied, monkeypatch, code):
    cannot_replace(monkeypatch, key, code)
    before = key.read_bytes(), corrected.signers.read_bytes()
    assert "--new-key" in corrected.run("rotate-key", code=2).stderr
    assert (key.read_bytes(), corrected.signers.read_bytes()) == before
    corrected.snapshot()

    assert "before any snapshot" in corrected.run("rotate-key", "--new-key", supplied).stderr
    assert "Put that key back" in corrected.run("snapshot", code=2).stderr
    shutil.copyfile(supplied, key)
    corrected.snapshot()
    corrected.run("verify", "--signers", corrected.signers)


def test_a_supplied_key_is_installed_and_may_not_have_signed_before(corrected, key, supplied, tmp_path):
    first, content = shutil.copy(key, tmp_path / "first"), supplied.read_bytes()
    corrected.run("rotate-key", "--new-key", supplied)
    assert (SigningKey.load(key).public_key, supplied.read_bytes()) == (SigningKey.load(supplied).public_key, content)
    for unfit, said in {first: "before", supplied: "before", f"{supplied}.pub": "not an Ed25519 key"}.items():
        assert said in corrected.run("rotate-key", "--new-key", unfit, code=2).stderr
    corrected.snapshot()
    corrected.run("verify")


def test_lost_never_writes_over_a_key_and_can_adopt_the_one_in_place(corrected, key, supplied):
    assert "not lost" in corrected.run("rotate-key", "--lost", code=2).stderr
    shutil.copyfile(supplied, key)
    assert "may be another's" in corrected.run("rotate-key", "--lost", code=2).stderr
    corrected.run("rotate-key", "--lost", "--new-key", key)
    corrected.snapshot()
    assert keys_in(key.parent) == {SigningKey.load(supplied).public_key}


def test_init_does_not_put_a_key_in_place_of_a_link_that_leads_nowhere(corrected, key, tmp_path):
    shutil.rmtree(corrected.archive)
    key.unlink()
    key.symlink_to(tmp_path / "unmounted/key")
    assert "is a link" in corrected.run("init", code=2).stderr
    assert key.is_symlink() and not (tmp_path / "unmounted").exists()


def test_a_rotation_that_release_0_1_0_left_half_done_is_gone_on_from(corrected, key):
    old = key.read_bytes()
    corrected.run("rotate-key")
    key.rename(key.with_name("signing_key.next"))
    key.write_bytes(old)
    corrected.snapshot()
    corrected.run("rotate-key")
    corrected.run("verify")


def test_a_kill_during_a_rotation_never_loses_a_key(corrected, key, tmp_path, soak):
    saved, old, committed = shutil.copytree(corrected.directory, tmp_path / "saved"), keys_in(key.parent), set()
    for step in steps_to_try(corrected, "rotate-key", soak=soak):
        shutil.rmtree(corrected.directory)
        shutil.copytree(saved, corrected.directory)
        run_killed(corrected, step, "rotate-key")
        committed.add(Log(corrected.archive).head.type == "rotate")
        assert old <= keys_in(key.parent)
        corrected.snapshot()
        corrected.run("verify")
    assert committed == {False, True}
