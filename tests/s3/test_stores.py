"""What other stores refuse, and the faults of any store. The proxy plays them in front of MinIO."""

import ssl
from pathlib import Path

import pytest

from archiver.store.entries import entry_path
from tests.operations.conftest import with_mounts  # noqa: F401 - a fixture
from tests.operations.network import make_certificate, tls_in_front_of
from tests.s3.store import erase, export, first, live_files, mirror, permanent_files, refusal, restore

NOT_IMPLEMENTED = refusal(501, "NotImplemented", "Not implemented")


def lists_versions(request):
    return request.query.startswith("versions")


def deletes_a_batch(request):
    return request.query.startswith("delete")


def batch_answer(names, code):
    errors = (f"<Error><Key>copy/{name}</Key><Code>{code}</Code><Message>Oh</Message></Error>" for name in names)
    return 200, f"<DeleteResult>{''.join(errors)}</DeleteResult>".encode()


@pytest.mark.parametrize(
    ("bucket", "lacking", "answer"),
    [
        pytest.param(
            "store", lambda r: r.query.startswith("version") or "versionId" in r.query, NOT_IMPLEMENTED, id="R2"
        ),
        pytest.param("vault", deletes_a_batch, refusal(400, "NotImplemented"), id="GCS"),
        pytest.param("store", lambda r: lists_versions(r) or deletes_a_batch(r), NOT_IMPLEMENTED, id="neither"),
    ],
)
def test_mirror_and_erasure_work_in_a_store_that_lacks_an_operation(
    filled, seeded, proxy, request, tmp_path, bucket, lacking, answer
):
    store = request.getfixturevalue(bucket)
    proxy.refuse(lacking, answer)
    mirror(filled, store)
    erase(filled, seeded.calls[0])
    assert "deleted 1 retired copy" in mirror(filled, store)
    assert any(map(lacking, proxy.requests))
    assert [name for name, _ in store.versions("records/")] == live_files(filled)
    assert len(store.versions("mirror.json")) == 1
    restore(filled, store, tmp_path / "restored")


def test_versions_that_cannot_be_listed_are_never_taken_for_deleted(filled, vault, proxy):
    proxy.refuse(lists_versions, NOT_IMPLEMENTED)
    assert "keeps old versions" in mirror(filled, vault, code=1)
    proxy.refuse(lists_versions)
    assert "permissions" in mirror(filled, vault, code=1)


def test_a_lock_is_still_told_from_a_fault_without_batch_deletes(filled, seeded, vault, proxy):
    proxy.refuse(deletes_a_batch, NOT_IMPLEMENTED)
    options = '{ mirror = true, lock = "governance", lock-days = 1, lock-records = true }'
    filled.configure(f'[[export]]\nexporter = "s3"\noutput = "{vault.url}"\noptions = {options}')
    filled.snapshot()
    filled.run("erase", "--call", seeded.calls[0], "--reason", "Asked to", "--yes", code=3)
    assert "Object Lock or a policy keeps" in filled.run("snapshot", code=3).stderr
    assert "erased content may remain" in filled.run("status", "--max-age", "1h").stdout


def test_a_key_that_fails_in_a_batch_is_tried_again_and_no_lock_is_blamed(filled, seeded, store, proxy):
    mirror(filled, store)
    answer = batch_answer(live_files(filled), "InternalError")
    erase(filled, seeded.calls[0])
    proxy.refuse(deletes_a_batch, answer)
    said = mirror(filled, store, code=1)
    assert "InternalError" in said and "Lock" not in said
    proxy.refuse(first(2, deletes_a_batch), answer)
    mirror(filled, store)
    assert store.names("records/") == live_files(filled)


def test_a_write_that_meets_a_conflict_is_tried_again(project, large_file, store, proxy):
    refused = set()

    def each_write_once(request):
        is_new = request.name not in refused
        if (request.method == "POST" and "uploadId" in request.query) or (
            request.method == "PUT" and not request.query
        ):
            refused.add(request.name)
            return is_new
        return False

    proxy.refuse(each_write_once, refusal(409, "ConditionalRequestConflict"))
    mirror(project, store)
    assert refused == {*permanent_files(project.archive), "mirror.json"}
    assert {name: store.read(name) for name in refused - {"mirror.json"}} == permanent_files(project.archive)


def test_a_cut_download_goes_on_from_where_it_stopped(project, large_file, store, proxy, tmp_path):
    mirror(project, store)
    proxy.reset()
    thrice = first(3, lambda request: request.name == large_file.path)
    proxy.cut = lambda request: thrice(request) or (request.name.startswith("log/") and "range" not in request.headers)
    restore(project, store, tmp_path / "restored")
    assert permanent_files(tmp_path / "restored") == permanent_files(project.archive)
    ranges = [request.headers.get("range") for request in proxy.requests if request.name == large_file.path]
    starts = [int(text.removeprefix("bytes=").rstrip("-")) for text in ranges[1:]]
    assert len(starts) == 3 and starts == sorted(starts) and starts[0] > 0


def test_a_restore_that_failed_fetches_only_what_it_lacks(filled, revise, store, proxy, tmp_path):
    revise()
    revise()
    mirror(filled, store)
    last, target = live_files(filled)[-1], tmp_path / "restored"
    proxy.refuse(lambda request: request.name == last, refusal(500, "InternalError"))
    assert "goes on from there" in restore(filled, store, target, code=1)
    filled.run("restore", store.url, target, env={"AWS_SECRET_ACCESS_KEY": None}, code=2)
    proxy.reset()
    restore(filled, store, target)
    assert {request.name for request in proxy.requests} == {"", "mirror.json", entry_path(3), last}
    assert permanent_files(target) == permanent_files(filled.archive)
    assert not (target / ".restoring").exists()


def test_aws_region_is_obeyed_before_the_default_region(project, store, proxy):
    export(project, store, env={"AWS_REGION": "eu-west-2"})
    assert all("/eu-west-2/s3/" in request.headers["authorization"] for request in proxy.requests)


def test_locked_uploads_name_their_checksum_as_s3_asks(project, large_file, vault, proxy):
    mirror(project, vault, "--lock", "governance", "--lock-days", 1, "--lock-records")
    uploads = [request.headers for request in proxy.requests if request.method == "PUT"]
    assert {request.name for request in proxy.writes()} == set(vault.names())
    assert any("partNumber" in request.query for request in proxy.writes())
    for headers in uploads:
        assert headers["x-amz-sdk-checksum-algorithm"] == "SHA256"
        assert "x-amz-checksum-sha256" in headers and "x-amz-trailer" not in headers


def test_credentials_that_end_in_a_line_break_work(project, store):
    export(project, store, env={"AWS_ACCESS_KEY_ID": "test-user\n", "AWS_SECRET_ACCESS_KEY": "test-password\r\n"})


@pytest.mark.parametrize("token", ["hidden-token\n", "hidden-token\nhidden-more", "hidden-tokén"])
def test_no_token_is_printed_or_kept_even_if_the_store_repeats_it(project, store, proxy, token):
    proxy.intercept = lambda r: refusal(400, "InvalidToken", f"Bad: {r.headers['x-amz-security-token']}")
    project.configure(f'[[export]]\nexporter = "s3"\noutput = "{store.url}"')
    said = project.run("--verbose", "snapshot", env={"AWS_SESSION_TOKEN": token}, code=3).output
    assert "AWS_" in said
    assert "hidden" not in said + project.run("status").stdout


def test_a_token_with_a_line_break_in_a_credentials_file_is_not_printed(project, store, tmp_path):
    file = tmp_path / "credentials"
    file.write_text("[default]\naws_access_key_id=a\naws_secret_access_key=b\naws_session_token=hidden\n  hidden\n")
    env = {"AWS_SHARED_CREDENTIALS_FILE": str(file), "AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    said = project.run("-v", "export", "s3", "-o", store.url, env=env, code=2).output
    assert "line break" in said and "hidden" not in said


@pytest.mark.parametrize(
    ("variable", "value"),
    [("AWS_CA_BUNDLE", "/no/such.pem"), ("AWS_REGION", "no region"), ("HTTP_PROXY", "socks5://127.0.0.1:{port}")],
)
def test_a_setting_that_cannot_be_used_is_named(project, store, proxy, variable, value):
    env = {variable: value.format(port=proxy.server_port), "NO_PROXY": None, "no_proxy": None, "http_proxy": None}
    result = project.run("export", "s3", "-o", store.url, env=env, code=None)
    assert result.exit_code in (1, 2) and variable in result.stderr, result.stderr


def test_a_private_authority_is_trusted_once_the_system_trusts_it(project, store, proxy, tmp_path, request):
    certificate, key = make_certificate(tmp_path)
    system_store = Path(ssl.get_default_verify_paths().openssl_cafile).resolve()
    with tls_in_front_of(proxy.server_port, certificate, key) as server:
        env = {"AWS_ENDPOINT_URL": f"https://127.0.0.1:{server.port}", "REQUESTS_CA_BUNDLE": None, "no_proxy": "*"}
        assert "AWS_CA_BUNDLE" in export(project, store, env=env, code=1)
        script = f"mount --bind {certificate} {system_store}"
        request.getfixturevalue("with_mounts")(script, project, "export", "s3", "--mirror", "-o", store.url, env=env)
    assert store.names() == [entry_path(0), "mirror.json"]
