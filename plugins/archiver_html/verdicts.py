"""What verification found, in plain words."""

import archiver
from archiver_html.markup import Html, join, tag

# The question that each verdict answers, and what a failure means.
_CHECKS = {
    "chain": (
        "Are the records as they were when captured?",
        "Part of the archive was changed, removed or damaged after it was signed.",
    ),
    "tables": (
        "Do the tables behind this report match the records?",
        "The working copies that queries and reports read differ from the signed records.",
    ),
    "signer": (
        "Was it signed with the expected key?",
        "The archive was signed with a key that is not on its keeper's list of trusted keys.",
    ),
    "checkpoint": ("Does it match a checkpoint kept by someone else?", "It differs from the checkpoint."),
}
_ANSWERS = {"passed": "Yes", "failed": "No: failed", "not checked": "Not checked", "reported": "See note"}
_TONES = {"passed": "good", "failed": "bad", "not checked": "unsure", "reported": "unsure"}
# The verdicts' own words for these name files and commands.
_PLAIN_SUMMARIES = {
    ("tables", "passed"): "They were worked out again from the signed records, and came out the same.",
    ("tables", "reported"): "Some working copies are out of date, so not all were compared. No difference was found.",
    ("signer", "not checked"): "It could not be compared with a trusted key.",
    ("checkpoint", "not checked"): "A report cannot check this. Without it, two things would not show: the newest "
    "snapshots being dropped, and the whole history being rewritten by someone who holds the signing key.",
}


def alarm(verification: archiver.Report) -> Html:
    text = "Verification FAILED. Do not rely on this report. "
    return join(
        None if verification.ok else tag("div.alarm", text, tag("a", "See what failed", href="#checks"), role="alert")
    )


def headline(verification: archiver.Report, coverage: archiver.Coverage) -> Html:
    if not verification.ok:
        tone, title = "bad", "The archive failed verification"
        text = "Anything below may be wrong or incomplete. Ask whoever keeps the archive to explain the faults."
    elif verification.verdicts["signer"].result != "passed":
        tone, title = "unsure", "The records are intact, but who signed them was not checked"
        text = "No trusted key was at hand when this report was made, so anyone could have made this archive."
    elif not coverage.last_complete:
        tone, title = "unsure", "The archive is intact, but holds no complete snapshot"
        text = "Bland may hold corrections that this report does not show."
    else:
        tone, title = "good", "The records are intact and signed with the expected key"
        text = "They were not compared with a checkpoint kept by someone else."
    return tag(f"div.headline.{tone}", tag("strong", title), tag("span", text))


def checks(verification: archiver.Report) -> Html:
    # The coverage verdict counts every agent's gaps at the newest snapshot. The report has a section of its own.
    shown = {name: verdict for name, verdict in verification.verdicts.items() if name != "coverage"}
    return tag("ul.checks", (_check(name, verdict) for name, verdict in shown.items()))


def _check(name: str, verdict: archiver.Verdict) -> Html:
    question, failure = _CHECKS.get(name, (name, ""))
    summary = _PLAIN_SUMMARIES.get((name, verdict.result), verdict.summary)
    if verdict.result == "failed":
        summary = f"{failure} {summary}"
    details = [tag("li", line) for line in [*verdict.faults, *verdict.notes]]
    return tag(
        "li",
        tag(f"span.badge.{_TONES[verdict.result]}", _ANSWERS[verdict.result]),
        tag("div", tag("strong", question), tag("p", summary), details and tag("ul", details)),
        id=f"check-{name}",
    )
