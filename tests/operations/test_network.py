"""Proxy and certificate settings either work or are named, and a failed attempt is on the record."""

import os
import ssl
from dataclasses import replace
from pathlib import Path

import pytest

from tests.operations.network import http_proxy, make_certificate, socks_proxy, tls_in_front_of
from tests.truth import assert_level


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def bland(project, api, certificate, monkeypatch):
    """The simulator behind TLS, with no setting left over from this machine."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    with tls_in_front_of(int(api.url.rpartition(":")[2]), *certificate) as server:
        project.env |= {"BLAND_BASE_URL": f"https://127.0.0.1:{server.port}", "SSL_CERT_FILE": str(certificate[0])}
        yield server


def refusal(project, env):
    said = project.run("--verbose", "snapshot", env=env, code=1).stderr
    assert project.column("SELECT status FROM snapshots")[-1] == "failed"
    assert "disk" not in said
    return said + "".join(project.column("SELECT detail FROM gaps"))


@pytest.mark.parametrize(
    ("variable", "scheme", "start"),
    [("HTTPS_PROXY", "http://", http_proxy), ("https_proxy", "", http_proxy), ("ALL_PROXY", "socks5://", socks_proxy)],
)
def test_requests_go_through_the_proxy(project, bland, variable, scheme, start):
    with start(bland.port) as proxy:
        env = {variable: f"{scheme}127.0.0.1:{proxy.port}\n", "NO_PROXY": "fd00::/8, [::1], 10.0.0.0/8,.invalid,"}
        project.run("snapshot", env=env | {"HTTP_PROXY": "nonsense://["})
    assert proxy.connections == bland.connections > 0


def test_no_proxy_takes_addresses_ranges_and_ports(project, bland):
    with http_proxy(bland.port) as proxy:
        for entry in ("127.0.0.1", "127.0.0.0/8", f"127.0.0.1:{bland.port}", "*"):
            project.run("snapshot", env={"HTTPS_PROXY": f"127.0.0.1:{proxy.port}", "NO_PROXY": f"fd00::/8, {entry}"})
    assert proxy.connections == 0


def test_plain_http_never_shows_the_key_to_a_proxy(project, api, bland):
    with http_proxy(bland.port) as proxy:
        project.run("snapshot", env={"ALL_PROXY": f"127.0.0.1:{proxy.port}", "BLAND_BASE_URL": api.url})
    assert proxy.connections == 0


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks4://me:hunter2@127.0.0.1:{port}"),
        ("https_proxy", "http://me:hunter2@127.0.0.1:port"),
        ("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:{port}"),
        ("ALL_PROXY", "socks5://me:hunter2@127.0.0.1:{port}"),
        ("SSL_CERT_FILE", "/no/such.pem"),
        ("SSL_CERT_FILE", __file__),
        ("SSL_CERT_DIR", "/no/such"),
    ],
)
def test_a_setting_that_cannot_work_is_named_and_the_attempt_recorded(project, bland, variable, value):
    with http_proxy(bland.port, b"407 Proxy Authentication Required") as proxy:
        said = refusal(project, {"SSL_CERT_FILE": None, variable: value.format(port=proxy.port)})
    assert variable in said and "hunter2" not in said


def test_an_unknown_authority_is_refused_until_the_system_trusts_it(project, api, bland, certificate, with_mounts):
    assert "system's store" in refusal(project, {"SSL_CERT_FILE": None})
    assert api.requests == []
    store = Path(ssl.get_default_verify_paths().openssl_cafile).resolve()
    with_mounts(f"mount --bind {certificate[0]} {store}", project, "snapshot", env={"SSL_CERT_FILE": None})


def test_a_base_url_can_have_a_path(project, api, seeded):
    api.intercept = lambda request: api.answer(replace(request, path=request.path.removeprefix("/gateway/bland")))
    project.run("snapshot", env={"BLAND_BASE_URL": f"{api.url}/gateway/bland/"})
    assert all(request.startswith("/gateway/bland/v") for request in api.requests)
    assert_level(project)
