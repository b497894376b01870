"""The page as an auditor meets it, in headless Chromium."""

import csv
import io
import json
import re
from collections import Counter
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.report.conftest import HOSTILE

# The archives are made before the browser starts.
pytestmark = pytest.mark.usefixtures("story", "long_report", "renamed")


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
    assert figures(page) == [
        *("65 corrections", "5 calls corrected", "3 reviewers", "2 not captured"),
        *("1 missing from Bland", "2 calls erased", "2 outages", "3 open gaps"),
    ]
    assert story.project.open_gaps() == ["truncated_history", "unconfirmed", "unconfirmed"]
    coverage = page.inner_text("#coverage")
    assert "no complete snapshot for 11d" in coverage and "Their failure" in coverage and "Our request <!--" in coverage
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
    assert "2 corrections of unknown or impossible time" in page.inner_text("#corrections")
    # Four of our nine remaining calls are corrected; Wilson's interval for 4 of 9 is 18.88% to 73.33%.
    row = page.locator(".rates", has_text="Ours").locator("tbody tr").first
    assert row.locator("td").all_inner_texts()[:3] == ["4 of 9", "44.4%", "18.9% to 73.3%"]
    top = float(page.locator(".rates .axis > span").last.inner_text().rstrip("%"))
    drawn = [row.locator(".range").get_attribute(end) for end in ("x1", "x2")]
    assert [float(end.rstrip("%")) * top / 100 for end in drawn] == pytest.approx([18.88, 73.33], abs=0.02)


def test_without_scripts_the_page_says_that_the_trail_is_not_shown(story, visit):
    page = visit(story.report, java_script_enabled=False)
    assert "(65 corrections) is not shown" in page.inner_text("#trail")


def test_printing_holds_every_row_and_not_just_the_page_on_screen(story, visit):
    page = visit(story.report)
    page.evaluate("addEventListener('beforeprint', () => { window.printed = rows.children.length })")
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("printed") == 65
    assert page.locator("#rows tr").count() == 50


def test_a_long_trail_is_all_there_and_a_shortened_printout_says_so(long_report, visit):
    page = visit(long_report)
    assert reasons(page) == [f"Reason {number}." for number in range(5099, 5049, -1)]
    page.fill("#search", '"reason 7."')
    assert reasons(page) == ["Reason 7."]
    page.fill("#search", "")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert "only 2,000 of 5,100" in page.text_content("#printout")
    assert page.get_attribute("#cut-short", "hidden") is None
    everything = """() => {
        document.getElementById("print-all").checked = true;
        dispatchEvent(new Event("beforeprint"));
        const printed = [rows.children.length, document.getElementById("cut-short").hidden];
        dispatchEvent(new Event("afterprint"));
        return printed;
    }"""
    assert page.evaluate(everything) == [5100, True]


def test_search_takes_several_words_in_any_order_and_ignores_accents(story, renamed, visit, screen):
    page = visit(story.report, viewport=screen)
    for typed in ("back zoe", "ZOE\u0308 reviewer.b", "“rang back” Zoë"):
        page.fill("#search", typed)
        assert reasons(page) == ["Zoë rang back"], typed
    for typed in ("zoe dispute", '"back rang"'):
        page.fill("#search", typed)
        assert reasons(page) == [], typed
    page = visit(renamed.report, viewport=screen)
    page.fill("#search", "soren")
    assert len(reasons(page)) == 1


def test_a_renamed_question_is_one_question_with_both_names(renamed, visit, screen):
    page = visit(renamed.report, viewport=screen)
    assert page.locator("#question option").all_inner_texts() == ["All", "appointment (formerly booked)"]
    page.select_option("#question", index=1)
    assert page.locator("#rows .formerly").all_inner_texts() == ["formerly booked"] * 5
    named = page.locator(".rates tbody th", has_text="booked").all_inner_texts()
    assert named == ["appointment formerly booked"] * 2


def test_questions_that_only_share_a_name_stay_apart(story, visit):
    page = visit(story.report)
    choices = page.locator("#question option").all_inner_texts()[1:]
    assert len(set(choices)) == 2 and all(choice.startswith("booked · ") for choice in choices)
    page.select_option("#question", label=next(choice for choice in choices if "Other agent" in choice))
    assert set(reasons(page)) == {"Their dispute"}


def test_a_call_corrected_in_two_test_runs_names_the_run_in_each_row(renamed, visit, screen):
    page = visit(renamed.report, viewport=screen)
    page.click(f"#rows .call >> text={renamed.ours.calls[0]}")
    named = [f"Test run {run[:8]} of 2027-03-10" for run in reversed(renamed.runs)]
    assert page.locator("#rows .run").all_inner_texts() == named


def test_a_filtered_printout_begins_with_the_filter_and_its_count(story, visit, screen):
    page = visit(story.report, viewport=screen)
    page.select_option("#reviewer", story.ours.reviewers[0])
    assert "Filtered" not in page.inner_text("header")
    start_printing(page)
    printed = page.inner_text("body")
    assert printed.startswith("Filtered: 8 of 65 corrections match “Reviewer A, reviewer.a@example.com”.")
    assert "None: every" not in printed and page.locator(".figures").is_hidden() and len(reasons(page)) == 8


def test_after_leaving_and_pressing_back_the_table_agrees_with_the_controls(story, visit, screen):
    page = visit(story.report, viewport=screen)
    page.select_option("#reviewer", story.ours.reviewers[0])
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#rows tr")).to_have_count(8)
    assert page.input_value("#reviewer") == story.ours.reviewers[0]


def test_a_tile_opens_its_rows(story, visit, screen):
    page = visit(story.report, viewport=screen)
    page.fill("#search", "typed")
    page.click(".figures >> text=not captured")
    assert page.locator("#rows .badge").all_inner_texts() == ["Not captured"] * 2
    expect(page.locator("#trail h2")).to_be_in_viewport()
    page.click(".figures >> text=missing from Bland")
    assert reasons(page) == ["Zoë rang back"]
    page.click(".figures >> text=65")
    assert page.inner_text("#status").startswith("65 corrections.")
    page.click(".figures >> text=calls erased")
    expect(page.locator("#erasures")).to_be_in_viewport()


def test_the_print_button_prints(story, visit, screen):
    page = visit(story.report, viewport=screen)
    page.evaluate("() => { window.print = () => { window.asked = true } }")
    page.click("#print")
    assert page.evaluate("asked")


def download(page):
    with page.expect_download() as started:
        page.click("#download")
    return started.value.suggested_filename, started.value.path().read_bytes().decode("utf-8-sig")


def test_the_download_has_every_matching_row(story, visit, screen):
    page = visit(story.report, viewport=screen)
    name, text = download(page)
    rows = list(csv.DictReader(io.StringIO(text)))
    hashes = story.project.column("SELECT coalesce(record_hash, '') FROM audit_trail")
    assert name == "corrections-snapshot-6.csv" and sorted(row["Record hash"] for row in rows) == sorted(hashes)
    page.fill("#search", "zoe")
    name, text = download(page)
    assert "filtered" in name and [row["Reason"] for row in csv.DictReader(io.StringIO(text))] == ["Zoë rang back"]


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_of_the_download_is_a_formula(renamed, visit, separator):
    _, text = download(visit(renamed.report))
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert any("1+1" in cell for cell in cells)
    assert [cell for cell in cells if cell.lstrip('" ').startswith(("=", "+", "-", "@"))] == []


def test_paging_is_a_few_keys_from_the_search_and_keeps_the_focus(story, visit, screen):
    page = visit(story.report, viewport=screen)
    page.focus("#search")
    for _ in range(9):
        page.keyboard.press("Tab")
    for _ in range(2):
        page.keyboard.press("Enter")
        assert page.inner_text("#status") == "65 corrections. Showing 51 to 65."
        assert page.inner_text(":focus") == "Next"
    page.keyboard.press("Tab")
    call = page.inner_text(":focus")
    page.keyboard.press("Enter")
    assert page.input_value("#search") == call == story.theirs.calls[0]


def test_the_lower_pager_leads_to_the_top_of_the_next_page(story, visit, screen):
    page = visit(story.report, viewport=screen)
    page.locator(".next").last.click()
    expect(page.locator("#rows tr").first).to_be_in_viewport()
    assert page.locator("#rows tr").count() == 15


def test_nothing_overflows_a_narrow_phone(story, renamed, visit):
    for report in (story.report, renamed.report):
        page = visit(report, viewport={"width": 320, "height": 700})
        page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true })")
        assert page.evaluate("document.documentElement.scrollWidth") == 320


# WCAG's ratio between each text's colour and the nearest background behind it.
LOWEST_CONTRAST = """() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const linear = (c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4);
    const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
    const behind = (node) => {
        const colour = channels(getComputedStyle(node).backgroundColor);
        return colour[3] === 0 ? behind(node.parentElement) : colour;
    };
    const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
    const texts = [...document.querySelectorAll("body *")].filter((node) => hasText(node) && node.checkVisibility());
    const ratios = texts.map((node) => {
        const style = getComputedStyle(node);
        const ratio = light(channels(node instanceof SVGElement ? style.fill : style.color)) / light(behind(node));
        return Math.max(ratio, 1 / ratio);
    });
    return [Math.min(...ratios), light(behind(document.body)) < 0.1];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize(("mode", "least"), [({}, 4.5), ({"contrast": "more"}, 7), ({"forced_colors": "active"}, 7)])
def test_all_text_is_legible_in_each_colour_mode(story, visit, scheme, mode, least):
    lowest, is_dark = visit(story.report, color_scheme=scheme, **mode).evaluate(LOWEST_CONTRAST)
    assert lowest >= least and is_dark == (scheme == "dark")


def test_a_printout_from_a_dark_screen_is_on_white(story, visit):
    page = visit(story.report, color_scheme="dark")
    start_printing(page)
    assert page.evaluate(LOWEST_CONTRAST)[1] is False


def test_rates_name_the_version_and_leave_out_unreviewed_test_runs(renamed, visit, screen):
    page = visit(renamed.report, viewport=screen)
    second = page.locator(".rates", has_text="Version 2")
    assert "1 test run counted; 1 left out, with no sign of review" in second.locator("caption").inner_text()
    assert second.locator("tbody td").first.inner_text() == "2 of 10"
    assert re.search("Version 3.*1 left out.*No rate can be given", page.inner_text(".unrated"), re.DOTALL)


def test_the_trend_draws_what_production_answered_by_week_and_version(renamed, visit, screen):
    org, expected = renamed.project.org, Counter()
    for (call, _), run in org.production_runs.items():
        made = datetime.fromisoformat(org.calls[call]["created_at"]).date()
        monday = made - timedelta(days=made.weekday())
        expected[str(monday), run["versionNumber"], json.dumps(run["results"][0]["value"])] += 1
    trend = visit(renamed.report, viewport=screen).locator(".trends figure", has_text="appointment")
    trend.locator("summary").click()
    (_, _, _, *answers), *rows = (row.split("\t") for row in trend.locator("tr").all_inner_texts())
    counted, shares = Counter(), []
    for week, version, total, *calls in rows:
        for answer, count in zip(answers, map(int, calls), strict=True):
            counted[week, int(version), answer] = count
            shares += [100 * count / int(total)] if count else []
    assert counted == expected
    heights = [float(bar.get_attribute("height").rstrip("%")) for bar in trend.locator("rect").all()]
    assert heights == pytest.approx(shares, abs=0.01)
    assert trend.locator("text:not(.level)").all_text_contents() == ["v1", "v2"]
