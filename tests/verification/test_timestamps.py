"""Outside timestamps, against `openssl ts`."""

import shlex
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from asn1crypto import core, tsp
from cryptography.hazmat.primitives.serialization import Encoding

from archiver import times
from archiver.config import load_config
from archiver.repository.keys import KeyFiles
from archiver.repository.repository import Repository
from archiver.stamping import authority as asking
from archiver.store.entries import entry_path
from archiver.store.log import Log
from archiver.verification.timestamp_tokens import BadTokenError, check_token, read_certificates
from archiver.verification.timestamps import check_timestamps, covering_timestamp, openssl_line
from tests.project import ROOT, run_cli
from tests.verification.timestamp_authority import Authority

DAY = 86400


@pytest.fixture
def set_clock(monkeypatch):
    """The authority has the real clock, so the archiver's is set against that."""

    def shift(seconds):
        monkeypatch.setattr(times, "seconds_since_1970", lambda: time.time() + seconds)

    shift(0)
    return shift


@pytest.fixture
def authority(tmp_path, set_clock):
    with closing(Authority(tmp_path / "first")) as server:
        yield server


@pytest.fixture
def stamping(authority, project, org):
    org.add_disposition(org.add_agent())
    project.configure(authority.settings())
    return project


def types(project):
    return [entry.type for entry in Log(project.archive).entries(1)]


def verdict(project, *options, code=0):
    return project.json("verify", *options, code=code)["verdicts"]["timestamps"]


def job(project):
    [found] = [job for job in project.json("status")["jobs"] if job["kind"] == "timestamps"]
    return found


def test_a_snapshot_is_stamped_when_due_and_only_a_hash_is_sent(stamping, authority, set_clock):
    for seconds in (0, DAY - 600, DAY + 600, DAY + 1200, 0):  # The last is after the clock was put back.
        set_clock(seconds)
        stamping.snapshot()
    assert " ".join(types(stamping)) == "snapshot timestamp snapshot snapshot timestamp snapshot snapshot timestamp"
    sent = tsp.TimeStampReq.load(authority.queries[0]).native
    assert {name for name, value in sent.items() if value} == {"version", "message_imprint", "nonce", "cert_req"}
    assert sent["message_imprint"]["hashed_message"].hex() == Log(stamping.archive).hash(1)

    stamping.configure(authority.settings('every = "1m"'))
    set_clock(90)
    stamping.snapshot()
    assert types(stamping)[-1] == "timestamp"


def test_verify_says_by_when_each_part_existed(stamping, authority):
    stamping.snapshot()
    stamping.snapshot()
    stamped = stamping.json("timestamp")
    stamping.snapshot()
    found = verdict(stamping)
    assert (found["result"], found["facts"]["contradictions"]) == ("passed", [])
    parts = found["facts"]["parts"]
    assert [(part["first_entry"], part["last_entry"], part["snapshot"]) for part in parts] == [(0, 1, 1), (2, 3, 2)]
    given = [tsp.TimeStampResp.load(reply)["time_stamp_token"]["content"] for reply in authority.replies]
    assert [datetime.fromisoformat(part["existed_by"]) for part in parts] == [
        signed["encap_content_info"]["content"].native["gen_time"] for signed in given
    ]
    assert (stamped["time"], stamped["authority"]) == (parts[1]["existed_by"], "CN=Simulated authority")
    assert "No timestamp covers the 1 snapshot since then." in found["notes"]

    log = Log(stamping.archive)
    covering = [covering_timestamp(log, number) for number in range(6)]
    assert [entry and entry.number for entry in covering] == [2, 2, 4, 4, None, None]
    [part] = check_timestamps(map(log.entry, (0, 3, 4)), authority.root_file).facts["parts"]
    assert part["first_entry"] == 3


def test_an_auditor_checks_a_copy_with_certificates_of_their_own(stamping, authority, tmp_path):
    stamping.snapshot()
    command = ("verify", stamping.archive, "--signers", stamping.signers)
    assert "no certificate to check 1 timestamp against" in run_cli(*command).stdout
    [root], pem = read_certificates(authority.root_file), authority.root_file.read_bytes()
    for saved in (
        pem,
        b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"),
        b"Our root\n" + pem * 2,
        root.public_bytes(Encoding.DER),
    ):
        (tmp_path / "root").write_bytes(saved)
        assert set(read_certificates(tmp_path / "root")) == {root}
    assert "1 valid timestamp" in run_cli(*command, "--timestamp-certificates", tmp_path / "root").stdout
    assert "no readable certificate" in run_cli(*command, "--timestamp-certificates", stamping.signers, code=2).stderr


def test_a_backdated_history_is_shown_up(authority, set_clock, request):
    set_clock(-400 * DAY)
    project = request.getfixturevalue("stamping")
    project.configure("")
    project.snapshot()
    project.configure(authority.settings())
    assert verdict(project, code=3)["result"] == "could not check"

    set_clock(0)
    project.run("timestamp")
    stamped_late = verdict(project)
    assert stamped_late["facts"]["parts"][0]["lag_seconds"] // 3600 == 400 * 24
    assert "lag behind a claimed time is 400d" in stamped_late["summary"]

    set_clock(-100.5 * DAY)
    assert "100d behind" in project.run("timestamp").stderr
    assert "100d behind" in job(project)["problem"]
    set_clock(3.5 * DAY)
    project.snapshot()
    caught = verdict(project)
    assert caught["result"] == "reported" and caught["summary"].startswith("The authority contradicts")
    early, late = caught["facts"]["contradictions"]
    assert early.startswith("Entry 3 claims") and early.endswith("was written at least 100d later.")
    assert late.startswith("Entry 4 claims") and late.endswith("existed 3d before that.")


def test_a_failing_authority_loses_no_snapshot_and_shows_in_status(stamping, authority):
    authority.answer = lambda query: (503, b"busy")
    for _ in range(2):
        outcome = stamping.snapshot(code=3)
        assert (outcome["status"], [problem["code"] for problem in outcome["problems"]]) == (
            "complete",
            ["timestamp_failed"],
        )
    assert types(stamping) == ["snapshot", "snapshot"]
    assert job(stamping)["failures_in_a_row"] == 2
    assert "answered 503" in " ".join(stamping.run("status").stdout.split())
    authority.answer = authority.honest_answer
    stamping.snapshot()
    assert (job(stamping)["failures_in_a_row"], verdict(stamping)["result"]) == (0, "passed")


def test_no_bad_reply_reaches_the_log(stamping, authority, tmp_path, monkeypatch):
    def refused(reason):
        assert reason in stamping.run("timestamp", code=1).stderr
        assert types(stamping) == ["timestamp"]

    stamping.run("timestamp")
    for reason, answer in {
        "is for another hash": (200, authority.replies[0]),
        "not a readable RFC 3161 reply": (200, b"<html>Sign in to this network</html>"),
        "more than the limit": (200, bytes(70_000)),
        "answered 302": (302, b""),
    }.items():
        authority.answer = lambda query, answer=answer: answer
        refused(reason)

    authority.answer = lambda query: (authority.honest_answer(query), (500, b""))[1]
    refused("answered 500")
    authority.answer = lambda query: (200, authority.replies[-1])  # For the right hash, but made earlier.
    refused("answers another request")

    with closing(Authority(tmp_path / "other")) as impostor:
        authority.answer = impostor.honest_answer
        refused("does not verify against the trusted certificates (self-signed certificate in")
    authority.answer = authority.honest_answer
    authority.new_signer(until=datetime.now(UTC) - timedelta(days=1))
    refused("(certificate has expired)")
    authority.accept_digests("sha512")
    refused("was refused (rejection, bad_alg)")

    monkeypatch.setattr(asking, "TIMEOUT_SECONDS", 0.05)
    authority.answer = lambda query: (time.sleep(0.3), (500, b""))[1]
    refused("could not be reached (timed out)")


def test_settings_that_cannot_work_are_named(stamping, authority):
    settings = authority.settings()
    for toml, cause in {
        "": "there is no default",
        settings.replace("http://", "ftp://"): "should look like",
        settings.replace("tsa-root.pem", "absent.pem"): "Cannot read",
        authority.settings('every = "daily"'): "is not a duration",
        f'[timestamps]\nurl = "{authority.url}"': "certificates",
    }.items():
        stamping.configure(toml)
        assert cause in stamping.run("timestamp", code=2).stderr
    stamping.configure(settings.replace("tsa-root.pem", "absent.pem"))
    assert stamping.snapshot(code=3)["status"] == "complete"
    assert authority.queries == []


def test_a_wrong_root_fails_and_a_change_of_authority_needs_both_roots(stamping, authority, tmp_path):
    stamping.snapshot()
    with closing(Authority(tmp_path / "second")) as second:
        stamping.configure(second.settings())
        stamping.run("timestamp")
    [fault] = verdict(stamping, code=5)["faults"]
    assert f"{entry_path(2)} does not verify" in fault
    second.root_file.write_bytes(second.root_file.read_bytes() + authority.root_file.read_bytes())
    assert verdict(stamping)["result"] == "passed"


def test_a_key_holder_cannot_reuse_a_token(stamping, authority):
    stamping.snapshot()
    stamping.snapshot()
    config = load_config(stamping.config)
    with Repository.open(config.archive, KeyFiles(config)) as repository:
        repository.commit_timestamp(authority.replies[0])
        repository.update_followers()
    found = verdict(stamping, code=5)
    assert found["faults"] == [f"The token in {entry_path(4)} is for another hash."]
    assert [part["snapshot"] for part in found["facts"]["parts"]] == [1]


def test_a_token_outlives_its_certificate_here_and_in_openssl(stamping, authority):
    stamping.snapshot()
    expiry = datetime.now(UTC) + timedelta(seconds=4)
    authority.new_signer(until=expiry)
    stamping.run("timestamp")
    time.sleep(max(0, expiry.timestamp() + 1 - time.time()))
    assert verdict(stamping)["result"] == "passed"

    entry = Log(stamping.archive).head
    (authority.folder / "token.tsr").write_bytes(entry.timestamp.token)

    def passes(words):
        return subprocess.run(words, cwd=authority.folder, capture_output=True).returncode == 0

    right, wrong = (str(stamping.archive / entry_path(entry.number - back)) for back in (1, 2))
    line = shlex.split(openssl_line(entry, "token.tsr"))
    assert passes(line) and passes(shlex.split(openssl_line(entry, "token.tsr", right)))
    assert not passes(shlex.split(openssl_line(entry, "token.tsr", wrong)))
    assert not passes(line[: line.index("-attime")] + line[line.index("-CAfile") :])


def test_the_docs_check_by_hand_works(stamping, authority):
    stamping.snapshot()
    script = (ROOT / "docs/timestamps.md").read_text().split("```sh\n")[-1].split("```")[0]
    (stamping.directory / "tsa-root.pem").write_bytes(authority.root_file.read_bytes())
    done = subprocess.run(["sh", "-ec", script], cwd=stamping.directory, capture_output=True, text=True)
    assert "Verification: OK" in done.stdout, done.stderr


def test_a_certificate_with_a_negative_serial_number_prints_no_warning(stamping, authority, tmp_path, recwarn):
    stamping.run("timestamp")
    [token], digest = authority.replies, Log(stamping.archive).hash(0)
    [root] = read_certificates(authority.root_file)

    def negated(content, serial_number):
        digits = core.Integer(serial_number).contents
        return content.replace(digits, b"\x81" + digits[1:])

    (tmp_path / "root.der").write_bytes(negated(root.public_bytes(Encoding.DER), root.serial_number))
    assert len(read_certificates(tmp_path / "root.der")) == 1
    for certificate in tsp.TimeStampResp.load(token)["time_stamp_token"]["content"]["certificates"]:
        token = negated(token, certificate.chosen.serial_number)
    with pytest.raises(BadTokenError):
        check_token(token, digest, [root])
    assert not recwarn.list


def test_no_changed_byte_in_a_token_changes_what_it_proves(stamping, authority, soak):
    stamping.run("timestamp")
    [token], digest = authority.replies, Log(stamping.archive).hash(0)
    roots, random = read_certificates(authority.root_file), Random(1)
    genuine, refusals = check_token(token, digest, roots), 0
    for at in range(0, len(token), 1 if soak else 3):
        changed = bytearray(token)
        changed[at] ^= 1 << random.randrange(8)
        try:
            assert check_token(bytes(changed), digest, roots) == genuine  # Some bytes are a spare certificate.
        except BadTokenError:
            refusals += 1
    assert refusals > 300
