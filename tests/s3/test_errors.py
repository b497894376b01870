import subprocess
import sys

import pytest

from tests.s3.store import export, mirror, refusal


@pytest.mark.parametrize(
    ("env", "suffix", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "", "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "", "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ({}, "-not", "Create the bucket"),
    ],
)
def test_wrong_credentials_or_a_missing_bucket_give_one_clear_line(project, store, tmp_path, env, suffix, words):
    url = f"s3://{store.bucket}{suffix}/copy"
    for command in (
        ["export", "s3", "-o", url],
        ["export", "s3", "--mirror", "-o", url],
        ["restore", url, tmp_path / "r"],
    ):
        [line] = project.run(*command, env=env, code=1).stderr.splitlines()
        assert words in line
        assert len(line) < 300
        assert "wrong-secret" not in line


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": None}, "No complete AWS credentials"),
        ({"AWS_PROFILE": "absent"}, "(absent) could not be found"),
        ({"AWS_ENDPOINT_URL": "no address"}, "Check AWS_ENDPOINT_URL"),
    ],
)
def test_bad_aws_settings_are_named(project, store, env, words):
    assert words in export(project, store, env=env, code=2)


def test_a_store_that_hangs_up_is_a_clear_failure(project, store, proxy):
    def hang_up(request):
        raise ConnectionResetError

    proxy.intercept = hang_up
    assert "Check the network" in mirror(project, store, code=1)


def test_a_lock_needs_a_bucket_that_has_object_lock(project, store):
    assert "Object Lock enabled" in mirror(project, store, "--lock", "governance", "--lock-days", 1, code=1)
    assert store.names() == []


@pytest.mark.parametrize(
    ("header", "setting"), [("checksum", "--checksum md5"), ("if-none-match", "--no-conditional-writes")]
)
def test_a_store_that_rejects_a_header_gets_a_setting_and_no_overwrite(filled, vault, proxy, header, setting):
    answer = refusal(501, "NotImplemented", "A header you provided implies functionality that is not implemented")
    proxy.refuse(lambda request: any(header in name for name in request.headers), answer)
    assert setting in export(filled, vault, code=1)
    assert vault.names() == []
    export(filled, vault, *setting.split())
    rows = vault.names()[0]
    vault.write(rows, b"theirs")
    assert "exists with other content" in export(filled, vault, *setting.split(), code=1)
    assert vault.read(rows) == b"theirs"
    for _ in range(2):  # The second also deletes a version.
        mirror(filled, vault, *setting.split())
        filled.snapshot()
    assert all({"content-md5", "x-amz-checksum-sha256", "x-amz-checksum-crc32"} & {*r.headers} for r in proxy.writes())


def test_options_that_do_not_go_together_are_refused_before_any_request(filled, revise, store, proxy):
    revise()
    selections = ["--table agents", "--query 1", "--at 1", "--since 2026-01-01", "--call c", "--after-snapshot 0"]
    for options in [*selections, "--format csv"]:
        assert "copies the whole archive" in mirror(filled, store, *options.split(), code=2)
    for options in ["--recheck", "--lock governance", "--lock-days 1", "--lock-records", "--sse-kms-key-id k"]:
        assert f"{options.split()[0]} needs" in export(filled, store, *options.split(), code=2)
    for url in ["bucket/prefix", "s3://", "-", "s3://bucket//x", "s3://bucket/../x", "s3://a b/x"]:
        assert "not an S3 address" in filled.run("export", "s3", "--output", url, code=2).stderr
    assert proxy.requests == []


@pytest.mark.parametrize("command", ["export s3 --output s3://bucket/x", "restore s3://bucket/x restored"])
def test_without_boto3_the_install_command_is_given(project, command):
    program = (
        "import sys; sys.modules['boto3'] = sys.modules['botocore'] = None; import archiver.cli.main as m; m.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *command.split()], cwd=project.directory, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "pip install boto3" in done.stderr
