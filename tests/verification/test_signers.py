"""A signers file means what it means to ssh-keygen."""

import subprocess
import time
from datetime import UTC, datetime
from random import Random

import pytest

from archiver.errors import UsageError
from archiver.store.signers import is_trusted, read_signers
from archiver.store.signing import SigningKey

NAMESPACE, SIGNED_AT = "archiver-log", datetime(2027, 3, 10, 12, 0, 0, 500, tzinfo=UTC)
PRINCIPALS = [
    *("archiver", "*", "arch?ver", "a*r", "x,archiver", '"x y,archiver"', 'arch"iver"', "!x,*", "archiver,"),
    *("ops@example.com", "Archiver", "*,!archiver", "!x", "[a]rchiver", '"archiver', "", "#archiver", "\ufeffarchiver"),
]
OPTIONS = [
    *('namespaces="archiver-*"', 'NAMESPACES="git,archiver-log"', 'namespaces="a b,*"', 'namespaces="\\",*"', ""),
    *('namespaces="git"', 'namespaces="*,!archiver-log"', 'namespaces=""', "namespaces=*", 'namespaces="*'),
    *('namespaces="[a]rchiver-log"', 'namespaces="git, archiver-log"', "namespaces='*'", 'namespaces="*"x'),
    *('valid-after="20270310"', 'valid-after="20270310120000Z"', 'valid-after="20270310120001z"'),
    *('valid-after="202703101500"', 'valid-before="202703101500"', 'valid-before="20270310120000UTC"'),
    *('valid-before="20270310115959Z"', 'valid-before="20990101"', 'valid_before="20010101"', 'valid-before="2099"'),
    *('valid-before="2099-01-01"', 'valid-after="19600101"', 'valid-before="20991301"', "valid-before=20990101"),
    *("cert-authority", "no-touch-required"),
]


@pytest.fixture
def east_of_greenwich(monkeypatch):
    monkeypatch.setenv("TZ", "IST-5:30")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def files_to_try(key, random, count):
    other = SigningKey.generate().public_key
    yield from (f"{principal} {key}\n" for principal in PRINCIPALS)
    yield from (f"archiver {option} {key}\n" for option in OPTIONS)
    keys = [key] * 8 + [other, key[:-1], key + "x", key.replace(" ", "\t "), f"{other} {key}", f"ssh-rsa AAAA {key}"]
    for _ in range(count):
        lines = []
        for _ in range(random.randint(1, 2)):
            options = ",".join(random.choices(OPTIONS[:5] * 4 + OPTIONS, k=random.randint(0, 2)))
            fields = [random.choice(PRINCIPALS[:9] * 3 + PRINCIPALS), options, random.choice(keys)]
            space = random.choice([" ", " ", "\t", "  "] * 3 + ["\xa0"])
            lines.append(random.choice(["", "", " "]) + space.join(fields) + random.choice(["", " a comment"]))
        yield random.choice(["\n", "\n", "\r\n", "\r"]).join([*lines, ""])


def test_every_file_gets_the_verdict_that_ssh_keygen_gives(tmp_path, soak, east_of_greenwich):
    key, signers, verdicts = SigningKey.generate(), tmp_path / "signers", []
    (tmp_path / "signature").write_bytes(key.sign(b"message", NAMESPACE))
    command = ["ssh-keygen", "-Y", "verify", "-f", signers, "-I", "archiver", "-n", NAMESPACE]
    command += ["-s", tmp_path / "signature", "-O", f"verify-time={SIGNED_AT:%Y%m%d%H%M%S}Z"]
    for text in files_to_try(key.public_key, Random(1), 5000 if soak else 200):
        signers.write_bytes(text.encode())
        try:
            ours = is_trusted(read_signers(signers), key.public_key, NAMESPACE, SIGNED_AT)
        except UsageError:
            ours = False
        assert ours == (subprocess.run(command, input=b"message", capture_output=True).returncode == 0), text
        verdicts.append(ours)
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ops@example.com KEY", "line 1 is for `ops@example.com`"),
        ('archiver valid_before="20990101" KEY', "at `valid_before="),
        ("KEY me@host", "does not start with the name `archiver`"),
        ("\ufeffarchiver KEY", "byte order mark"),
        ("archiver\xa0KEY", "no-break space"),
    ],
)
def test_a_line_that_gives_no_trust_is_named_with_the_cause(project, tmp_path, line, cause):
    signers = tmp_path / "signers"
    signers.write_text(line.replace("KEY", project.signers.read_text().split(maxsplit=1)[1]))
    assert cause in project.run("verify", "--signers", signers, code=2).stderr
    signers.write_text(f"{signers.read_text()}\narchiver {SigningKey.generate().public_key}\n")
    assert cause in project.run("verify", "--signers", signers, code=5).stdout


@pytest.mark.parametrize("text", ["archiver KEY\rarchiver KEY\r", "# ours\rarchiver KEY\r"])
def test_lines_that_ssh_keygen_takes_for_one_are_refused_with_that_cause(tmp_path, text):
    signers = tmp_path / "signers"
    signers.write_bytes(text.replace("KEY", SigningKey.generate().public_key).encode())
    with pytest.raises(UsageError, match="carriage return"):
        read_signers(signers)
