"""The README and the guides work as written, and print what they show."""

import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.reader import Reader, is_shown_by
from tests.project import ROOT

GUIDES = ROOT / "docs/guides"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def practice_key(monkeypatch):
    """Serves the organization that the guide offers to a reader with no key."""
    with runpy.run_path(str(GUIDES / "simulator.py"))["simulated_bland"]() as (url, key):
        monkeypatch.setenv("BLAND_BASE_URL", url)
        yield key


def test_the_readme_works(monkeypatch, practice_key):
    instead = {
        # tests/test_package.py installs a wheel in a new environment.
        "python3.15 -m venv .venv": [],
        ". .venv/bin/activate": [],
        "pip install .": [],
        "export BLAND_API_KEY=...": ["mkdir ../empty", "cd ../empty", f"export BLAND_API_KEY={practice_key}"],
    }
    Reader(monkeypatch, instead).follow(ROOT / "README.md")
    assert Path("trail.csv").read_text().count("Reviewer") == 2


def test_the_guide_to_running_it_works(monkeypatch, practice_key):
    Reader(monkeypatch, pasted=practice_key + "\n").follow(GUIDES / "running.md")
    assert Path("mirror/mirror.json").exists()


def test_the_guide_to_passing_an_audit_works(monkeypatch):
    Reader(monkeypatch).follow(GUIDES / "auditing.md")
    assert {"audit_trail.csv", "cover.txt", "how-to-verify.txt"} <= {
        path.name for path in Path("auditor/corrections/data").iterdir()
    }


def test_the_guide_to_analysing_works_and_so_do_the_python_examples_in_its_demo(monkeypatch):
    reader = Reader(monkeypatch)
    reader.follow(GUIDES / "analysing.md")
    assert reader.names["settled"].num_rows > 0

    reader.follow(ROOT / "docs/python.md")
    assert reader.names["report"].ok and reader.names["disputes"]
    assert "Listened again" in Path("booked.csv").read_text("utf-8")


def test_every_guide_is_followed():
    assert {page.stem for page in GUIDES.glob("*.md")} == {"running", "auditing", "analysing"}


def test_the_practice_simulator_says_how_to_reach_it_and_stops_on_ctrl_c():
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits it ignored.

    command = [sys.executable, GUIDES / "simulator.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal) as simulator:
        said = "".join(simulator.stdout.readline() for _ in range(5))
        simulator.send_signal(signal.SIGINT)
        assert simulator.wait(30) == 0
    assert "export BLAND_BASE_URL=http://127.0.0.1:" in said and "The API key is simulated_" in said


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```sh\npip install something\n```", "Nothing runs this command"),
        ("```bash\necho hello\n```", "a block that nothing runs"),
        ("```sh\narchiver no-such-command\n```", "no-such-command"),
        ("```console\n$ echo 85 revisions\n84 revisions\n```", "85 revisions"),
        ("```console\n$ echo fine\nfine\n$ echo $?\n5\n```", "echo fine"),
    ],
)
def test_a_page_that_is_wrong_or_cannot_be_run_fails(monkeypatch, tmp_path, block, complaint):
    (tmp_path / "page.md").write_text(block)
    with pytest.raises(AssertionError, match=complaint):
        Reader(monkeypatch).follow(tmp_path / "page.md")


def test_output_that_a_page_leaves_out_must_be_marked():
    assert is_shown_by(["first", "...", "at 2027-01-01 00:00:00Z"], "first\nsecond\nat   2027-03-10 12:00:01Z\n")
    assert not is_shown_by(["first"], "first\nsecond\n")
