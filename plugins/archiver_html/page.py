"""Filling the templates. All text is escaped there, so no module here writes markup."""

import base64
import hashlib
from importlib.resources import files

import jinja2
from markupsafe import Markup

import archiver
from archiver_html import corrections, coverage, rates, trail, trends, verdicts, wording
from archiver_html.headline import headline
from archiver_html.scope import Scope


def write_page(export: archiver.Export, verification: archiver.Report) -> int:
    """Returns the number of corrections in it."""
    scope = Scope(export)
    covered, holds = export.coverage(scope.now), coverage.holds(scope)
    content = {
        "scope": scope,
        "archive": scope.archive,
        "selection": scope.selection,
        "totals": scope.totals,
        "headline": headline(scope, verification, covered, holds),
        "over_time": corrections.over_time(scope),
        "rates": rates.read_rates(scope),
        "trends": trends.read_trends(scope),
        "checks": verdicts.checks(verification),
        "coverage": covered,
        "timeline": coverage.timeline(scope, covered),
        "gaps": coverage.gaps(scope),
        "gap_kinds": coverage.GAP_KINDS,
        "erasures": coverage.erasures(scope),
        "expiries": coverage.expiries(scope),
        "holds": holds,
        "most_listed": coverage.MOST_LISTED,
        "trail": trail.data_blocks(scope),
    }
    with export.open() as stream:
        for part in _templates().get_template("report.html").generate(content):
            stream.write(part.encode())
    return scope.totals.revisions


def damage_page(faults: list[str]) -> bytes:
    return _templates().get_template("damaged.html").render(faults=faults).encode()


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("archiver_html"),
        autoescape=True,
        finalize=_show_control_codes,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {
        "day": wording.day,
        "number": wording.number,
        "percent": wording.percent,
        "plural": archiver.plural,
        "policy_hash": _policy_hash,
        "rate": wording.rate,
        "time": wording.time,
    }
    templates.globals |= {"version": archiver.VERSION, "style": _own("report.css"), "script": _own("report.js")}
    return templates


def _show_control_codes(value: object) -> object:
    return wording.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _own(name: str) -> Markup:
    return Markup(files("archiver_html").joinpath("templates", name).read_text(encoding="utf-8"))


def _policy_hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
