"""A checkpoint survives what mail and ticket systems do to text, and is never passed over."""

import html
import json
import re
import shutil
import textwrap
from email.message import EmailMessage

import pytest

from archiver.errors import UsageError
from archiver.verification.checkpoint_text import find_checkpoints
from tests.project import ROOT

FROZEN = (ROOT / "tests/formats/2/checkpoints").read_text()
OLD, NEW = re.findall(r"\{.*?END SSH SIGNATURE-----\n", FROZEN, re.S)


def mail(text, encoding="quoted-printable", attached=False):
    message = EmailMessage()
    message["From"], message["Subject"] = "archiver@example.com", "Checkpoint"
    message.set_content("Grüße\n" + ("" if attached else text), cte=encoding)
    if attached:
        message.add_attachment(text.encode(), "application", "octet-stream", filename="checkpoint")
    else:
        message.add_alternative(as_html(text), subtype="html", cte=encoding)
    return message.as_string()


def as_html(text):
    return f'<div dir="ltr">{html.escape(text).replace(chr(10), "<br>")}</div>'


def forwarded(text):
    message = EmailMessage()
    inner = EmailMessage()
    inner.set_content(text, cte="base64")
    message.set_content("See the attached.")
    message.add_attachment(inner)
    return message.as_string()


JOURNEYS = {
    "quoted": lambda text: textwrap.indent(text, "> > "),
    "wrapped at spaces": lambda text: textwrap.fill(text, 72, break_long_words=False),
    "wrapped anywhere and quoted": lambda text: textwrap.indent(textwrap.fill(text, 37), "| "),
    "on one line": lambda text: text.replace("\n", " "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n").replace(" ", "\xa0"),
    "autocorrected": lambda text: re.sub('"(.*?)"', "“\\1”", text).replace("-----", "——"),
    "markdown": lambda text: "```\n" + re.sub(r"[_{}+]", r"\\\g<0>", text) + "```",
    "a ticket's JSON": lambda text: json.dumps({"body": text}),
    "html": as_html,
    "quoted-printable": mail,
    "base64": lambda text: mail(text, "base64"),
    "attached": lambda text: mail(text, attached=True),
    "forwarded": forwarded,
}


@pytest.mark.parametrize("journey", JOURNEYS)
def test_a_checkpoint_comes_through_whole(journey):
    assert find_checkpoints(JOURNEYS[journey](OLD + NEW)) == [OLD.encode(), NEW.encode()]


def test_every_mail_of_an_mbox_is_read():
    mbox = "".join(f"From archiver Mon Jan  4 12:00:00 2027\n{mail(text, 'base64')}\n" for text in (OLD, NEW))
    assert find_checkpoints(mbox) == [OLD.encode(), NEW.encode()]


@pytest.mark.parametrize("first", ["quoted", "base64", "attached"])
@pytest.mark.parametrize("second", JOURNEYS)
def test_of_two_that_were_pasted_together_both_are_read_or_the_file_is_refused(first, second):
    try:
        found = find_checkpoints(JOURNEYS[first](OLD) + "\n" + JOURNEYS[second](NEW))
    except UsageError as refusal:
        assert "none was checked" in str(refusal)
    else:
        assert set(found) == {OLD.encode(), NEW.encode()}


@pytest.mark.parametrize("lost", range(7))
def test_one_that_lost_a_line_refuses_the_file(lost):
    lines = NEW.splitlines(keepends=True)
    with pytest.raises(UsageError, match="cut short or garbled"):
        find_checkpoints(OLD + "".join(lines[:lost] + lines[lost + 1 :]))


def test_a_quoted_newer_checkpoint_shows_a_rollback(project, tmp_path):
    old, backup = project.run("checkpoint").stdout, shutil.copytree(project.archive, tmp_path / "backup")
    project.snapshot()
    new, saved = project.run("checkpoint").stdout, tmp_path / "saved.eml"
    saved.write_bytes(mail(old + JOURNEYS["quoted"](new)).encode() + "Grüße".encode("cp1252"))
    assert "Checked 2 checkpoints" in project.run("verify", "--against", saved).stdout
    shutil.rmtree(project.archive)
    backup.rename(project.archive)
    assert "were dropped" in project.run("verify", "--against", saved, code=5).stdout
    saved.write_text(old + new[:200])
    assert "garbled" in project.run("verify", "--against", saved, code=2).stderr
