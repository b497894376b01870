"""A bucket on the tests' MinIO server, and a proxy in front of it that watches and spoils requests."""

import http.client
import itertools
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

from archiver.store.log import Log


class Request(NamedTuple):
    method: str
    name: str
    query: str
    headers: dict


def first(count, chosen):
    """Narrows a choice of requests to the first few."""
    seen = itertools.count()
    return lambda request: chosen(request) and next(seen) < count


def refusal(status, code, message="Refused"):
    return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() != "expect"}
        request = Request(self.command, unquote(path).partition("/copy/")[2], query, headers)
        self.server.requests.append(request)
        if answer := self.server.intercept(request):
            status, content = answer
            answer_headers = [("Content-Length", len(content))]
        else:
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.minio_port)) as upstream:
                upstream.request(self.command, self.path, body, headers)
                response = upstream.getresponse()
                status, content = response.status, response.read()
            answer_headers = [pair for pair in response.getheaders() if pair[0] != "Transfer-Encoding"]
            if response.getheader("Content-Length") is None:
                answer_headers.append(("Content-Length", len(content)))
        self.send_response_only(status)
        for name, value in answer_headers:
            self.send_header(name, value)
        self.end_headers()
        if self.server.cut(request):
            content, self.close_connection = content[: len(content) // 2], True
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def handle(self):
        with suppress(ConnectionError):  # Some tests kill the client.
            super().handle()


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, minio_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.minio_port = minio_port
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.requests = []
        self.intercept = lambda request: None
        """Sees each request first, and may answer it with a status and a body."""
        self.cut = lambda request: False
        """Chooses the answers of which only the first half arrives."""

    def writes(self):
        return [request for request in self.requests if request.method not in ("GET", "HEAD")]

    def uploaded(self):
        return [request.name for request in self.requests if request.method == "PUT"]

    def refuse(self, chosen, answer=None):
        self.intercept = lambda request: (answer or refusal(403, "AccessDenied")) if chosen(request) else None


class Store:
    """The prefix copy/ of a new bucket, reached without the proxy."""

    def __init__(self, s3, bucket, lockable):
        s3.create_bucket(Bucket=bucket, ObjectLockEnabledForBucket=lockable)
        self.s3, self.bucket, self.url = s3, bucket, f"s3://{bucket}/copy"

    def at(self, name):
        return {"Bucket": self.bucket, "Key": f"copy/{name}"}

    def names(self, folder=""):
        listed = self.s3.list_objects_v2(Bucket=self.bucket, Prefix=f"copy/{folder}")
        return [item["Key"].removeprefix("copy/") for item in listed.get("Contents", [])]

    def versions(self, folder=""):
        listed = self.s3.list_object_versions(Bucket=self.bucket, Prefix=f"copy/{folder}")
        return sorted((item["Key"].removeprefix("copy/"), item["VersionId"]) for item in listed.get("Versions", []))

    def uploads(self, name):
        return self.s3.list_multipart_uploads(Bucket=self.bucket, Prefix=f"copy/{name}").get("Uploads", [])

    def head(self, name):
        return self.s3.head_object(**self.at(name))

    def read(self, name):
        return self.s3.get_object(**self.at(name))["Body"].read()

    def write(self, name, content):
        self.s3.put_object(**self.at(name), Body=content)

    def delete(self, name, **arguments):
        self.s3.delete_object(**self.at(name), **arguments)


def export(project, store, *options, code=0, env=None):
    return project.run("export", "s3", "--output", store.url, *options, code=code, env=env).stderr


def mirror(project, store, *options, code=0):
    return export(project, store, "--mirror", *options, code=code)


def permanent_files(root):
    return {
        str(path.relative_to(root)): path.read_bytes()
        for folder in ("log", "records")
        for path in (root / folder).rglob("*")
        if path.is_file()
    }


def live_files(project):
    return sorted(file.path for file in Log(project.archive).record_files())


def erase(project, call):
    project.run("erase", "--call", call, "--reason", "Asked to", "--yes")


def restore(project, store, directory, *options, code=0):
    return project.run("restore", store.url, directory, *options, code=code).stderr
