"""How an HTTP client reaches its server: the proxy and the certificate authorities that the environment names.

httpx can read these variables itself, but one entry that it cannot parse stops it, even an entry for another
host, and its error names no variable. Here only the settings that apply to the one server are read.
"""

import ipaddress
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import getproxies, proxy_bypass_environment  # type: ignore[attr-defined]

import certifi
import httpx
from socksio import SOCKSError

from archiver.bland.errors import NetworkSettingError

CONNECTION_ERRORS = (httpx.RequestError, ssl.SSLError, SOCKSError)
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


@dataclass(frozen=True)
class Route:
    """The way to one server."""

    tls: ssl.SSLContext
    proxy: httpx.Proxy | None = None
    proxy_variable: str | None = None

    def client_options(self) -> dict[str, Any]:
        """For `httpx.Client` or `httpx.AsyncClient`."""
        return {"verify": self.tls, "proxy": self.proxy, "trust_env": False}

    def advice(self, error: Exception) -> str | None:
        """The setting to look at after one of the CONNECTION_ERRORS, if a setting could be the cause."""
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return (
                "If a private certificate authority signed it, add that to the system's store, or name its "
                "certificate in SSL_CERT_FILE."
            )
        if self.proxy:
            return f"The request went to the proxy in {self.proxy_variable}. Check that, or add the host to NO_PROXY."
        return None


def route_to(url: str) -> Route:
    """Raises NetworkSettingError, which names the variable, if a setting that applies cannot be used."""
    server = httpx.URL(url)
    is_secure = server.scheme == "https"
    # Plain HTTP to this machine may carry the API key, which a proxy would see.
    setting = _proxy_setting(server) if is_secure or not is_loopback(server.host) else None
    tls = _trusted_authorities() if is_secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return Route(tls, _proxy(*setting), setting[0]) if setting else Route(tls)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_setting(server: httpx.URL) -> tuple[str, str] | None:
    """The name and the value of the variable that applies."""
    proxies = getproxies()
    if any(_exempts(entry.strip(), server) for entry in proxies.get("no", "").split(",")):
        return None
    for scheme in (server.scheme, "all"):
        if value := proxies.get(scheme, "").strip():
            variable = f"{scheme}_proxy"
            return variable if os.environ.get(variable) else variable.upper(), value
    return None


def _exempts(entry: str, server: httpx.URL) -> bool:
    """Whether one entry of NO_PROXY covers the server: `*`, a domain, a host and its port, an address or a range."""
    with suppress(ValueError):
        return ipaddress.ip_address(server.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.removeprefix(f"{server.scheme}://").removeprefix("*.")
    port = server.port or (443 if server.scheme == "https" else 80)
    return bool(proxy_bypass_environment(f"{server.host}:{port}", {"no": name}))


def _proxy(variable: str, value: str) -> httpx.Proxy:
    try:
        url = httpx.URL(value if "://" in value else f"http://{value}")
    except httpx.InvalidURL, UnicodeError:
        url = httpx.URL()
    if url.scheme not in _PROXY_SCHEMES or not url.host or not 0 <= (url.port or 0) <= 65535:
        # Its value is not shown, since it may hold a password.
        raise NetworkSettingError(
            f"{variable} is not the address of a proxy. Write it like http://HOST:PORT or socks5://HOST:PORT, "
            "with any special character in a password percent-encoded, or unset it."
        )
    return httpx.Proxy(url, ssl_context=_trusted_authorities() if url.scheme == "https" else None)


def _trusted_authorities() -> ssl.SSLContext:
    """Those that SSL_CERT_FILE and SSL_CERT_DIR name. Without either, the system's and certifi's."""
    file, folders = (os.environ.get(name, "").strip() for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if file:
        try:
            context.load_verify_locations(cafile=file)
        except OSError as error:
            reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise NetworkSettingError(
                f"SSL_CERT_FILE names {file}, which cannot be used ({reason}). Correct it, or unset it."
            ) from None
    if folders:
        if not file and not any(Path(folder).is_dir() for folder in folders.split(os.pathsep)):
            raise NetworkSettingError(f"SSL_CERT_DIR names {folders}, which is no folder. Correct it, or unset it.")
        context.load_verify_locations(capath=folders)
    if not (file or folders):
        context.load_default_certs()
        context.load_verify_locations(cafile=certifi.where())  # A slim container may have no store of its own.
    return context
