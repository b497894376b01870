// Searches and draws the trail. Captured text only ever becomes text nodes.
"use strict";

const PAGE_ROWS = 50;
const PRINT_ROWS = 2000;
const SEARCHED = [
  "when", "mark", "missing", "agent", "disposition", "question", "reason", "reviewer", "email",
  "before", "beforeState", "after", "afterState",
];
// Short words turn up in ids by chance, so only a longer search looks inside them.
const SEARCHED_IDS = ["call", "testRun", "reviewerId", "hash"];
const SHORTEST_ID_SEARCH = 6;
const KINDS = {
  "": () => true,
  again: (row) => row.revision !== "1",
  uncaptured: (row) => row.mark === "Not captured",
  missing: (row) => row.missing !== null,
  erased: (row) => row.mark === "Erased",
};
const GLOSSES = new Map([['""', "empty text"], ["null", "blank"]]);

const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en-US");
const corrections = (n) => `${number(n)} correction${n === 1 ? "" : "s"}`;

class Row {
  constructor(block, places) {
    this.block = block;
    this.places = places;
  }
}

const blocks = Array.from(document.querySelectorAll(".trail-data"), (data) => JSON.parse(data.textContent));
const fields = blocks[0]?.fields ?? [];
fields.forEach((name, at) => {
  Object.defineProperty(Row.prototype, name, { get() { return this.block.texts[this.places[at]]; } });
});
const trail = blocks.flatMap((block) => block.rows.map((places) => new Row(block, places)));
let matches = [];
let page = 1;

function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function answer(state, value) {
  // A list or an object has no spaces to wrap at.
  const pieces = value?.split(/(?<=,)(?=")/).flatMap((piece, at) => [at && element("wbr"), piece]);
  return [
    pieces && element("code", "value", ...pieces),
    GLOSSES.has(value) && element("small", "", GLOSSES.get(value)),
    state && element("i", "state", state),
  ];
}

function when(row) {
  if (row.when) return [element("time", "", row.when)];
  const bounds = [row.notBefore && `not before ${row.notBefore}`, row.notAfter && `not after ${row.notAfter}`];
  return [element("i", "state", "time unknown"), ...bounds.map((bound) => bound && element("small", "", bound))];
}

function subject(row) {
  const call = row.call && element("button", "call", row.call);
  if (call) {
    call.title = "Show only this call";
    call.addEventListener("click", () => showCall(row.call));
  }
  return [
    row.question && element("strong", "", row.question),
    element("small", "", [row.agent, row.disposition].filter(Boolean).join(" · ")),
    call,
  ];
}

function whoAndWhy(row) {
  if (row.mark === "Erased") return [element("i", "state", "The call was erased. See Erasures.")];
  if (row.mark) return [element("i", "state", "This correction was made, but its content is not in the archive.")];
  return [
    row.reviewer ? element("strong", "", row.reviewer) : element("i", "state", "Reviewer not recorded"),
    row.email !== row.reviewer && row.email && element("small", "email", row.email),
    row.reason ? element("p", "reason", row.reason) : element("p", "", element("i", "state", "No reason given")),
  ];
}

function evidence(row) {
  const facts = [
    row.mark !== "Erased" && ["AI's own answer ", ...answer(row.engineState, row.engine)],
    row.reviewerId && [`Reviewer id ${row.reviewerId}`],
    [`Test run ${row.testRun}`],
    [`Seen in snapshot ${row.snapshot}`],
    row.hash && [`Record ${row.hash}`],
  ];
  const lines = facts.filter(Boolean).map((fact) => element("small", "", ...fact));
  return element("details", "", element("summary", "", "Evidence"), ...lines);
}

function drawRow(row, printing) {
  const followsEngine = row.revision === "1" && row.mark !== "Erased";
  const cells = {
    When: [
      ...when(row),
      element("small", "", `Correction ${row.revision}`),
      row.mark && element("span", "badge unsure", row.mark),
      row.missing && element("span", "badge unsure", row.missing),
      row.missing && element("small", "", `since ${row.missingSince}`),
    ],
    Question: [...subject(row), printing && row.hash && element("small", "hash", `Record ${row.hash}`)],
    Before: [...answer(row.beforeState, row.before), followsEngine && element("small", "", "AI's answer")],
    After: answer(row.afterState, row.after),
    "Who and why": [...whoAndWhy(row), !printing && evidence(row)],
  };
  const drawn = Object.entries(cells).map(([label, parts]) => {
    const cell = element("td", "", element("div", "", ...parts));
    cell.dataset.label = label;
    return cell;
  });
  return element("tr", row.mark || row.missing ? "marked" : "", ...drawn);
}

function narrowedBy() {
  const phrase = byId("search").value.trim();
  const picked = ["question", "reviewer", "kind"].map(byId).filter((select) => select.value);
  return [phrase, ...picked.map((select) => select.selectedOptions[0].text)].filter(Boolean);
}

function draw(first, rows, printing) {
  const drawn = document.createDocumentFragment();
  for (const row of rows) drawn.append(drawRow(row, printing));
  byId("rows").replaceChildren(drawn);
  byId("table").hidden = !rows.length;

  const terms = narrowedBy().map((term) => `“${term}”`).join(" and ");
  const verb = matches.length === 1 ? "matches" : "match";
  let status = terms
    ? `${number(matches.length)} of ${corrections(trail.length)} ${verb} ${terms}.`
    : `${corrections(trail.length)}.`;
  const partial = rows.length < matches.length;
  const cutShort =
    `INCOMPLETE: only the first ${number(rows.length)} of ${corrections(matches.length)} are printed. ` +
    "Narrow the search, or tick “Print all” above the trail.";
  if (partial) status += printing ? ` ${cutShort}` : ` Showing ${number(first + 1)} to ${number(first + rows.length)}.`;
  byId("status").textContent = status;
  byId("status").classList.toggle("notice", printing && (partial || Boolean(terms)));
  byId("cut-short").textContent = cutShort;
  byId("cut-short").hidden = !(printing && partial);
}

function showPage(wanted) {
  const pages = Math.max(1, Math.ceil(matches.length / PAGE_ROWS));
  page = Math.min(pages, Math.max(1, Math.trunc(wanted) || 1));
  const first = (page - 1) * PAGE_ROWS;
  draw(first, matches.slice(first, first + PAGE_ROWS), false);
  byId("pager").hidden = pages === 1;
  Object.assign(byId("page"), { value: page, max: pages });
  byId("pages").textContent = number(pages);
  byId("previous").disabled = page === 1;
  byId("next").disabled = page === pages;
  byId("print-choice").hidden = matches.length <= PRINT_ROWS;
}

function turnTo(wanted) {
  showPage(wanted);
  byId("status").focus();
}

// Each distinct text is searched once, however many rows share it.
function containing(phrase) {
  if (!phrase) return () => true;
  const names = phrase.length < SHORTEST_ID_SEARCH ? SEARCHED : [...SEARCHED, ...SEARCHED_IDS];
  const columns = names.map((name) => fields.indexOf(name));
  for (const block of blocks) {
    block.folded ??= block.texts.map((text) => (text ?? "").toLowerCase());
    block.hits = block.folded.map((text) => text.includes(phrase));
  }
  return (row) => columns.some((at) => row.block.hits[row.places[at]]) || row.call?.startsWith(phrase);
}

function search() {
  const [question, reviewer] = [byId("question").value, byId("reviewer").value];
  const isKind = KINDS[byId("kind").value];
  const hasPhrase = containing(byId("search").value.trim().toLowerCase());
  matches = trail.filter(
    (row) =>
      (!question || row.question === question) && (!reviewer || row.reviewerId === reviewer) &&
      isKind(row) && hasPhrase(row),
  );
  if (byId("order").value === "newest") matches.reverse();
  showPage(1);
}

function showCall(call) {
  for (const id of ["question", "reviewer", "kind"]) byId(id).value = "";
  byId("search").value = call;
  search();
  byId("search").focus();
}

function offer(select, field, label) {
  const examples = new Map(trail.filter((row) => row[field]).map((row) => [row[field], row]));
  const options = Array.from(examples, ([value, row]) => new Option(label(row), value));
  for (const option of options.sort((a, b) => a.text.localeCompare(b.text))) byId(select).add(option);
}

offer("question", "question", (row) => row.question);
offer("reviewer", "reviewerId", (row) => [...new Set([row.reviewer, row.email])].filter(Boolean).join(", "));
byId("print-choice").lastElementChild.textContent = `Print all, not just the first ${number(PRINT_ROWS)} (slow)`;
byId("controls").hidden = !trail.length;
byId("controls").addEventListener("input", search);
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
byId("page").addEventListener("change", (event) => showPage(event.target.valueAsNumber));
addEventListener("beforeprint", () => {
  draw(0, byId("print-all").checked ? matches : matches.slice(0, PRINT_ROWS), true);
});
addEventListener("afterprint", () => showPage(page));
search();
