"""The page as an auditor meets it, in headless Chromium."""

import re
import shutil

import pytest

from archiver.store.entries import entry_path
from tests.project import run_cli
from tests.report.conftest import HOSTILE, export

# Both archives are made before the browser starts.
pytestmark = pytest.mark.usefixtures("story", "long_report")


def column(page, label):
    return [" ".join(text.split()) for text in page.locator(f'#rows [data-label="{label}"]').all_inner_texts()]


def reasons(page):
    return page.locator("#rows .reason").all_text_contents()


def figures(page):
    return page.locator(".figures a").all_text_contents()


def start_printing(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")


def test_the_summary_names_the_snapshot_and_counts_what_is_lacking(story, visit):
    page = visit(story.report)
    [entry_hash] = story.project.column("SELECT entry_hash FROM snapshots WHERE snapshot = 6")
    assert entry_hash in page.inner_text("header") and "Number 6" in page.inner_text("header")
    assert "intact and signed" in page.inner_text(".headline.good")
    assert figures(page) == [
        *("65 corrections", "5 calls corrected", "3 reviewers", "2 not captured"),
        *("1 missing from Bland", "2 calls erased", "1 outage", "1 open gap"),
    ]
    coverage = page.inner_text("#coverage")
    assert "11 days" in coverage and "Their failure" in coverage and "Our request <!--" in coverage
    assert "accura" not in page.inner_text("body").lower()


def test_values_stay_distinct_and_exact(story, visit):
    page = visit(story.report)
    page.fill("#search", "typed")
    page.select_option("#order", "oldest")
    shown = ["false", "0", '"" empty text', "null blank", '"0"', "147573952589676412927", '{"a":[1,"x"]}', "no value"]
    assert column(page, "After") == shown
    assert column(page, "Before")[1:] == shown[:-1]


def test_markup_in_an_explanation_a_name_or_a_value_stays_text(story, visit):
    page = visit(story.report)
    page.fill("#search", story.ours.calls[1])
    assert reasons(page) == [HOSTILE + "\\u202e"]
    assert column(page, "After") == ['"' + HOSTILE.replace('"', '\\"') + '"']
    assert column(page, "Who and why")[0].startswith(f"{HOSTILE} X")
    assert f"Ours {HOSTILE}" in page.inner_text("#corrections")
    assert page.title() == "Audit report, snapshot 6"
    assert page.locator("img").count() == 0 and page.locator("script:not(.trail-data)").count() == 1


def test_the_policy_stops_any_script_but_the_page_s_own(story, visit, tmp_path):
    edited = tmp_path / "edited.html"
    edited.write_bytes(story.report.read_bytes().replace(b"<main>", b"<main><script>document.title='ran'</script>"))
    page = visit(edited)
    assert page.title() != "ran" and reasons(page)
    assert "Content Security Policy" in page.noise.pop()


def test_search_and_filters_narrow_the_trail(story, visit):
    page = visit(story.report)
    page.fill("#search", " ZOË RANG ")
    assert reasons(page) == ["Zoë rang back"]
    assert page.inner_text("#status") == "1 of 65 corrections matches “ZOË RANG”."
    page.fill("#search", "9676412927")
    assert len(reasons(page)) == 2
    page.fill("#search", "(.*")
    assert reasons(page) == [] and page.inner_text("#status").startswith("0 of 65")
    page.fill("#search", "")
    page.select_option("#reviewer", story.ours.reviewers[0])
    assert reasons(page) == ["Typed"] * 8


def test_uncaptured_erased_and_missing_revisions_are_marked(story, visit):
    page = visit(story.report)
    for kind, mark, after in (("uncaptured", "Not captured", "not captured"), ("erased", "Erased", "erased")):
        page.select_option("#kind", kind)
        assert page.locator("#rows .badge").all_inner_texts() == [mark] * 2
        assert column(page, "After") == [after] * 2
    page.select_option("#kind", "missing")
    assert reasons(page) == ["Zoë rang back"] and "Missing from Bland since" in column(page, "When")[0]
    page.select_option("#kind", "")
    page.select_option("#order", "oldest")
    page.fill("#search", story.theirs.calls[0])
    assert "Correction 3" in column(page, "When")[2] and column(page, "Before")[2] == "not captured"


def test_the_charts_draw_the_numbers(story, visit):
    page = visit(story.report)
    bars = page.locator(".bars title").all_text_contents()
    assert sum(int(re.search(r": (\d+) corr", bar)[1]) for bar in bars) == 63
    assert "2 corrections of unknown time" in page.inner_text("#corrections")
    # One of their three remaining calls is corrected; Wilson's interval for 1 of 3 is 6.15% to 79.23%.
    row = page.locator(".rates", has_text="Other agent").locator("tbody tr").first
    assert row.locator("td").all_inner_texts()[:3] == ["1 of 3", "33.3%", "6.1% to 79.2%"]
    top = float(page.locator(".rates .axis > span").last.inner_text().rstrip("%"))
    drawn = [row.locator(".range").get_attribute(end) for end in ("x1", "x2")]
    assert [float(end.rstrip("%")) * top / 100 for end in drawn] == pytest.approx([6.15, 79.23], abs=0.02)


def test_the_trail_works_with_a_keyboard(story, visit):
    page = visit(story.report)
    page.focus("#search")
    page.keyboard.type("their dispute")
    page.keyboard.press("Escape")
    page.focus("#next")
    page.keyboard.press("Enter")
    assert page.inner_text("#status") == "65 corrections. Showing 51 to 65."
    page.keyboard.press("Tab")
    call = page.inner_text(":focus")
    page.keyboard.press("Enter")
    assert page.input_value("#search") == call == story.theirs.calls[0]


def test_nothing_overflows_a_phone(story, visit):
    page = visit(story.report, viewport={"width": 340, "height": 700})
    page.fill("#search", "ours")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_without_scripts_the_page_says_that_the_trail_is_not_shown(story, visit):
    page = visit(story.report, java_script_enabled=False)
    assert "(corrections: 65) is not shown" in page.inner_text("#trail")


def test_printing_holds_every_row_and_not_just_the_page_on_screen(story, visit):
    page = visit(story.report)
    page.evaluate("addEventListener('beforeprint', () => { window.printed = rows.children.length })")
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("printed") == 65
    assert page.locator("#rows tr").count() == 50


def test_a_long_trail_is_all_there_and_a_shortened_printout_says_so(long_report, visit):
    page = visit(long_report)
    assert reasons(page) == [f"Reason {number}." for number in range(5099, 5049, -1)]
    page.fill("#search", "reason 7.")
    assert reasons(page) == ["Reason 7."]
    page.fill("#search", "")
    start_printing(page)
    assert "only the first 2,000 of 5,100" in page.text_content("#status")
    assert page.get_attribute("#cut-short", "hidden") is None
    everything = """() => {
        document.getElementById("print-all").checked = true;
        dispatchEvent(new Event("beforeprint"));
        const printed = [rows.children.length, document.getElementById("cut-short").hidden];
        dispatchEvent(new Event("afterprint"));
        return printed;
    }"""
    assert page.evaluate(everything) == [5100, True]


def test_a_failed_verification_stays_in_view_and_exits_5(story, visit, tmp_path):
    shutil.copytree(story.project.directory, tmp_path / "copy")
    entry = tmp_path / "copy" / "archive" / entry_path(3)
    entry.chmod(0o600)
    entry.write_bytes(entry.read_bytes().replace(b'"failed"', b'"complete"'))
    report = tmp_path / "report.html"
    result = run_cli("--config", tmp_path / "copy" / "archive.toml", "export", "html", "-o", report, code=5)
    assert "The report was written" in " ".join(result.stderr.split())
    page = visit(report)
    assert page.title().startswith("VERIFICATION FAILED") and entry.name in page.inner_text("#check-chain")
    assert page.locator(".headline.good").count() == 0
    page.locator("footer").scroll_into_view_if_needed()
    assert page.locator(".alarm").bounding_box()["y"] == 0


def test_an_archive_with_no_snapshot_does_not_pass_for_a_clean_one(project, visit):
    page = visit(export(project))
    assert "holds no complete snapshot" in page.inner_text(".headline.unsure")
    assert page.inner_text("#status") == "0 corrections."
