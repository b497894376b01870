"""Follows a page of the manual as its reader would: types each command, and compares what comes back with the page.

| Block | The reader |
|---|---|
| `sh` | Runs each command, which must exit 0 |
| `console` | Runs each `$` command, which must print the lines under it. `$ echo $?` shows an exit code other than 0 |
| `toml` | Adds it to `archive.toml` |
| `python` | Runs it |

In output, a line of `...` stands for any lines, and `...` within a line for any text.
"""

import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.project import run_cli

_VARIES = {
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ": "TIME",
    r"\(\d+[smhd] ago\)": "(AGE)",
    r"SHA256:[\w+/]{43}": "FINGERPRINT",
    r"─+": "─",
}


@dataclass
class Command:
    text: str
    shown: list[str] | None = None
    code: int = 0


def blocks(page):
    """The language and text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def commands(language, block):
    found = []
    lines = iter(block.splitlines())
    for line in lines:
        if line == "$ echo $?":
            found[-1].code = int(next(lines))
        elif language == "console" and not line.startswith("$ "):
            found[-1].shown.append(line)
        else:
            text = line.removeprefix("$ ")
            while text.count('"') % 2:
                text += "\n" + next(lines)
            found.append(Command(re.sub(r" {2,}# .*", "", text), [] if language == "console" else None))
    return found


def _stable(line):
    for pattern, stand_in in _VARIES.items():
        line = re.sub(pattern, stand_in, line)
    return " ".join(line.split())


def is_shown_by(shown, printed):
    """Whether the lines on the page stand for the whole of what was printed."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, _stable(line).split("..."))) + r"\n"
        for line in shown
    )
    return bool(re.fullmatch(pattern, "".join(_stable(line) + "\n" for line in printed.splitlines())))


class Reader:
    """`instead` maps a command to the ones to run in its place, and `pasted` is what a command reads from stdin."""

    def __init__(self, monkeypatch, instead=None, pasted=""):
        self._monkeypatch, self._pasted = monkeypatch, pasted
        self._instead = dict(instead or {})
        self.names = {}

    def follow(self, page):
        for language, block in blocks(page):
            if language == "python":
                exec(block, self.names)
            elif language == "toml":
                with Path("archive.toml").open("a") as config:
                    config.write("\n" + block)
            else:
                assert language in ("sh", "console"), f"{page.name} has a block that nothing runs:\n{block}"
                for command in commands(language, block):
                    self._check(command)
        assert not self._instead, f"{page.name} no longer has these commands"

    def _check(self, command):
        if command.text in self._instead:
            for text in self._instead.pop(command.text):
                self._check(Command(text))
            return
        code, printed = self._run(command.text)
        assert code == command.code, f"$ {command.text}\n{printed}"
        assert command.shown is None or is_shown_by(command.shown, printed), f"$ {command.text}\n{printed}"

    def _run(self, text):
        """`archiver` runs in this process, which saves starting Python for each command."""
        match shlex.split(text):
            case ["cd", folder]:
                self._monkeypatch.chdir(folder)
                return 0, ""
            case ["export", setting]:
                self._monkeypatch.setenv(*setting.replace("$PWD", str(Path.cwd())).split("=", 1))
                return 0, ""
            case ["archiver", *arguments, ">", file]:
                result = run_cli(*arguments, code=None)
                Path(file).write_text(result.stdout)
                return result.exit_code, result.stderr
            case ["archiver", *arguments]:
                result = run_cli(*arguments, code=None)
                return result.exit_code, result.output
            case _:
                # Only the file tools: a command such as pip must be listed in `instead`, and never run by accident.
                assert re.match(r"(cp|mkdir|rm|echo|\(umask) ", text), f"Nothing runs this command: {text}"
                done = subprocess.run(["sh", "-c", text], input=self._pasted, capture_output=True, text=True)
                return done.returncode, done.stdout + done.stderr
