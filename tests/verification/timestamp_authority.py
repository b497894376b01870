"""A timestamp authority for tests: `openssl ts` behind a server on loopback, with certificates made on the spot."""

import subprocess
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.project import require_tool

PEM = serialization.Encoding.PEM
_CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = chain.pem
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = {digests}
ess_cert_id_alg = sha256
"""


def certify(name, issuer=None, is_ca=True, until=None):
    """A certificate and its key. OpenSSL goes by the real clock, so these do too."""
    key = ec.generate_private_key(ec.SECP256R1()) if is_ca else rsa.generate_private_key(65537, 2048)
    now = datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(
        issuer_name=issuer[0].subject if issuer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=30),
        not_valid_after=until or now + timedelta(days=30),
    ).add_extension(x509.BasicConstraints(is_ca, None), critical=True)
    if not is_ca:
        builder = builder.add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING]), critical=True)
    return builder.sign(issuer[1] if issuer else key, hashes.SHA256()), key


class Authority:
    """`queries` and `replies` keep what passed. Set `answer` to a function of the query to misbehave."""

    def __init__(self, folder):
        self.openssl = require_tool("openssl", "install OpenSSL")
        folder.mkdir()
        self.folder, self.root_file, self.queries, self.replies = folder, folder / "tsa-root.pem", [], []
        root = certify(f"Simulated root {folder.name}")
        self._issuer = certify("Simulated issuer", root)
        self.root_file.write_bytes(root[0].public_bytes(PEM))
        # OpenSSL sends these after the signer's longer certificate, which is not the order that DER asks for.
        (folder / "chain.pem").write_bytes(self._issuer[0].public_bytes(PEM) + root[0].public_bytes(PEM))
        self.accept_digests("sha256")
        self.new_signer()
        self.answer = self.honest_answer
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.authority = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/tsr"
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def settings(self, more=""):
        return f'[timestamps]\nurl = "{self.url}"\ncertificates = "{self.root_file}"\n{more}'

    def accept_digests(self, digests):
        (self.folder / "tsa.cnf").write_text(_CONFIG.format(digests=digests))

    def new_signer(self, until=None):
        certificate, key = certify("Simulated authority", self._issuer, is_ca=False, until=until)
        (self.folder / "signer.pem").write_bytes(certificate.public_bytes(PEM))
        private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (self.folder / "signer.key").write_bytes(private)

    def honest_answer(self, query):
        (self.folder / "query.tsq").write_bytes(query)
        command = [self.openssl, "ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query.tsq"]
        self.replies.append(subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout)
        return 200, self.replies[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        authority = self.server.authority
        authority.queries.append(self.rfile.read(int(self.headers["content-length"])))
        is_query = self.headers["content-type"] == "application/timestamp-query"
        status, body = authority.answer(authority.queries[-1]) if is_query else (415, b"")
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
