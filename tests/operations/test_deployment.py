"""The conditions of a container and of a shared host, with real users and mounts."""

import os
import re
import shutil
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest

from archiver.store.signing import SigningKey
from tests.project import ROOT, Project
from tests.s3.store import erase, permanent_files

GROUP = 4400
SERVICE, READER = (4401, GROUP), (4402, GROUP)
SPILLING = "SELECT md5(i::TEXT) AS hash FROM range(3_000_000) t(i) ORDER BY 1"


@pytest.fixture
def host(with_mounts):
    """A folder outside pytest's, which only root may enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def read_only_but_for(*writable):
    """The flag is set on this namespace's own bind mounts, and not on the file systems."""
    lines = [f"mount --bind {folder} {folder}" for folder in writable]
    lines += [f"mount --rbind {folder} {folder}" for folder in ("/tmp", "/var/tmp", ROOT)]
    return "\n".join(lines + [f"mount -o remount,bind,ro {folder}" for folder in ("/tmp", "/var/tmp", ROOT, "/")])


def volume(path):
    """As Kubernetes prepares one for fsGroup."""
    (path / "lost+found").mkdir(parents=True, mode=0o700)
    os.chown(path, 0, GROUP)
    path.chmod(0o2775)
    return path


def test_the_whole_job_runs_under_the_conditions_of_the_kubernetes_example(project, org, seeded, host, with_mounts):
    data, spare, secrets = volume(host / "data"), volume(host / "spare"), host / "secrets"
    (secrets / "..data").mkdir(parents=True)
    contents = {"signing_key": SigningKey.generate().private_text(), "bland_api_key": f"{org.api_key}\n".encode()}
    for name, content in contents.items():
        (secrets / name).symlink_to(f"..data/{name}")
        (secrets / name).write_bytes(content)
        os.chown(secrets / name, 0, GROUP)
        (secrets / name).chmod(0o440)
    example = re.search(r"archive.toml: \|\n(.*?)---", (ROOT / "examples/kubernetes.yaml").read_text(), re.DOTALL)
    config = textwrap.dedent(example[1]).replace('"/', f'"{host}/')
    (host / "archive.toml").write_text(f'{config}[[export]]\nexporter = "mirror"\noutput = "{data}/mirror"')
    env = {"ARCHIVER_CONFIG": str(host / "archive.toml"), "HOME": None, "USER": None, "LOGNAME": None, "TMPDIR": None}
    env |= {"BLAND_API_KEY": None, "BLAND_API_KEY_FILE": str(secrets / "bland_api_key")}

    def run(*arguments, code=0):
        return with_mounts(read_only_but_for(data, spare), project, *arguments, env=env, user=SERVICE, code=code)

    run("init")
    run("snapshot")
    run("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes")
    run("verify")
    run("status", "--max-age", "1h")
    run("restore", data / "mirror", spare)
    assert permanent_files(spare) == permanent_files(data / "archive")
    said = run("export", "csv", "-o", host / "trail.csv", code=1).stderr
    assert "Read-only file system" in said and "space" not in said


def test_init_works_on_a_volume_that_is_roots(project, host, with_mounts):
    data, keys = volume(host / "data"), volume(host / "keys")
    (host / "archive.toml").write_text('archive = "data"')
    for command in ("init", "snapshot"):
        with_mounts("", project, "--config", host / "archive.toml", command, user=SERVICE)
    assert not (keys / "signing_key").stat().st_mode & 0o077
    assert not any(path.stat().st_mode & 0o027 for path in data.rglob("*"))


def test_a_group_goes_on_reading_the_archive_and_never_the_keys(org, api, seeded, host, with_mounts):
    project = Project(host / "project", org, api)
    project.snapshot()
    script = f"chown -R {SERVICE[0]} project && chgrp -R {GROUP} project/archive && chmod -R g+rX project/archive"
    subprocess.run(script, shell=True, cwd=host, check=True)
    org.correct(*seeded.cell)
    with_mounts("umask 077", project, "snapshot", user=SERVICE)
    erase(project, seeded.calls[1])
    (project.directory / "keys/signing_key").unlink()
    project.run("rotate-key", "--lost")
    project.run("rebuild")
    project.snapshot()

    def read(*arguments):
        return with_mounts("", project, *arguments, user=READER).stdout

    assert read("sql", "SELECT count(*) AS n FROM audit_trail", "--format", "csv").split() == ["n", "1"]
    assert "Snapshot 3 is complete" in read("status")
    shutil.copy(project.signers, host / "signers")
    (host / "signers").chmod(0o644)
    read("verify", "--signers", host / "signers")
    keys = project.directory / "keys"
    assert not any(path.stat().st_mode & 0o077 for path in [keys, *keys.iterdir()])

    project.archive.chmod(0o700)
    project.snapshot()
    assert not max(project.archive.glob("log/*/*")).stat().st_mode & 0o077


def test_a_reader_needs_a_temporary_folder_only_to_spill(corrected, with_mounts, tmp_path):
    def run(*arguments, code=0):
        return with_mounts(read_only_but_for(), corrected, *arguments, env={"TMPDIR": None}, code=code)

    assert len(run("export", "csv", "-o", "-").stdout.splitlines()) == 5
    assert "TMPDIR" in run("sql", f"SET max_memory = '40MB'; {SPILLING}", "--format", "csv", code=1).stderr
    assert "TMPDIR" in run("verify", code=3).stderr
    shutil.rmtree(corrected.archive / "tables")
    assert "TMPDIR" in run("sql", "FROM audit_trail", code=1).stderr


def test_a_temporary_folder_that_fills_up_is_named_and_the_archive_is_not_blamed(corrected, with_mounts, tmp_path):
    def run(*arguments, code):
        small = tempfile.mkdtemp(dir=tmp_path)
        said = with_mounts(
            f"mount -t tmpfs -o size=8k none {small}", corrected, *arguments, env={"TMPDIR": small}, code=code
        )
        assert "TMPDIR" in said.stderr and "repair" not in said.stderr, said.stderr

    run("sql", f"SET max_memory = '40MB'; {SPILLING}", "--format", "csv", code=1)
    run("verify", code=3)
    shutil.rmtree(corrected.archive / "tables")
    run("sql", "FROM audit_trail", code=1)
