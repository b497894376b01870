"""Ordinary slips on the command line get the real cause, and are not taken for damage."""

import pytest


@pytest.mark.parametrize("option", [["--config", "archive.toml"], ["--archive", "archive"], ["--verbose"]])
def test_an_option_of_the_program_after_the_command_is_sent_before_it(project, option):
    assert f"{option[0]} goes before the command" in project.run("status", *option, code=2).stderr
    assert "No such option" in project.run("status", "--configs", code=2).stderr


def test_verify_of_a_mistyped_path_or_a_file_is_no_verdict(project):
    assert "does not exist" in project.run("verify", project.directory / "bundel", code=2).stderr
    assert "is a file" in project.run("verify", project.config, code=2).stderr


def test_a_new_archive_has_one_entry(project):
    assert "1 log entry and 0 records" in project.run("verify").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["export", "csv", "--output"],
        ["export", "delta", "--output"],
        ["export", "mirror", "--output"],
        ["repair", "--from"],
    ],
)
def test_the_home_of_an_unknown_user_is_named(project, arguments):
    project.snapshot()
    assert "No home folder is known for '~nobody-here'" in project.run(*arguments, "~nobody-here/x", code=2).stderr


def test_a_key_file_in_an_unknown_home_is_named(project):
    env = {"BLAND_API_KEY": None, "BLAND_API_KEY_FILE": "~nobody-here/key"}
    assert "Cannot read BLAND_API_KEY_FILE" in project.run("snapshot", env=env, code=2).stderr
