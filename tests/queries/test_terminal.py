"""The commands on a real pseudo-terminal, 80 columns wide."""

import os
import pty
import re
import termios
from contextlib import suppress

from tests.queries.story import set_result

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e[bold red]loud[/] [/oops]\nRevision 9"
OWN_COLOURS = re.compile(r"\x1b\[(?:3[136]|0)m")


def on_terminal(project, *arguments, code=0):
    screen, program = pty.openpty()
    termios.tcsetwinsize(program, (24, 80))
    process = project.spawn(*arguments, stdin=program, stdout=program, stderr=program, env={"COLUMNS": ""})
    os.close(program)
    output = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(screen, 65536):
            output += chunk
    os.close(screen)
    assert process.wait() == code, output
    return OWN_COLOURS.sub("", output.decode().replace("\r\n", "\n"))


def test_escape_codes_and_markup_in_captured_text_print_as_text(project, org):
    agent = org.add_agent(HOSTILE)
    disposition = org.add_disposition(agent, key=HOSTILE)
    org.publish(disposition, rename={"booked": HOSTILE})
    call, value = org.add_call(agent), org.value_ids(disposition)[0]
    run = org.add_test_run(disposition, [call])
    project.snapshot()
    org.correct(run, call, value, value=HOSTILE, explanation=HOSTILE, by=org.add_member(HOSTILE))
    set_result(org.production_runs[call, disposition]["results"], value, HOSTILE)
    project.snapshot("--full")

    query = "SELECT explanation, new_value, value_key FROM audit_trail"
    commands = [("history", call), ("diff", 1, 2), ("history", call, "--json"), ("diff", 1, 2, "--json"), ("sql",)]
    commands += [("sql", query, "--format", row_format) for row_format in ("table", "csv", "json", "jsonl")]
    commands += [("export", "csv", "--output", "-")]
    outputs = {command: on_terminal(project, *command) for command in commands}
    outputs["error"] = on_terminal(project, "sql", "SELECT explanation::INT FROM audit_trail", code=2)
    for command, output in outputs.items():
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", output), command
        assert "red]loud[/]" in output, command
    for command in commands[:2]:
        assert "\nRevision 9" not in outputs[command]


def test_text_fits_in_80_columns(story):
    for command in (
        ("history", story.disputed),
        ("history", story.overcorrected),
        ("diff", 0),
        ("sql",),
        ("snapshots",),
    ):
        assert max(on_terminal(story.project, *command).splitlines(), key=len)[80:] == "", command
