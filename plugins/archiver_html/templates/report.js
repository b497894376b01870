// Searches and draws the trail. Captured text only ever becomes text nodes.
"use strict";

const PAGE_ROWS = 50;
const PRINT_ROWS = 2000;
const SEARCHED = [
  "when", "mark", "missing", "agent", "disposition", "question", "formerly", "reason", "reviewer", "email",
  "before", "beforeState", "after", "afterState",
];
// Short words turn up in ids by chance, so only a longer search looks inside them.
const SEARCHED_IDS = ["call", "testRun", "reviewerId", "hash"];
const SHORTEST_ID_SEARCH = 6;
// Letters that Unicode does not split into a plain letter and an accent.
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ", "’": "'" };
const PICKERS = ["question", "reviewer", "kind"];
const KINDS = {
  "": () => true,
  again: (row) => row.revision !== "1",
  uncaptured: (row) => row.mark === "Not captured",
  missing: (row) => row.missing !== null,
  erased: (row) => row.mark === "Erased",
};
const GLOSSES = new Map([['""', "empty text"], ["null", "blank"]]);
const CSV_COLUMNS = {
  "When (UTC)": "when", Agent: "agent", Disposition: "disposition", Question: "question", Formerly: "formerly",
  Call: "call", "Test run": "testRun", Correction: "revision", Before: "before", "Before (note)": "beforeState",
  After: "after", "After (note)": "afterState", Reviewer: "reviewer", Email: "email", Reason: "reason",
  Lacking: "mark", "Missing from Bland since": "missingSince", Snapshot: "snapshot", "Record hash": "hash",
};

const all = (selector) => document.querySelectorAll(selector);
const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en-US");
const corrections = (n) => `${number(n)} correction${n === 1 ? "" : "s"}`;

class Row {
  constructor(block, places) {
    this.block = block;
    this.places = places;
  }
}

const blocks = Array.from(all(".trail-data"), (data) => JSON.parse(data.textContent));
const fields = blocks[0].fields;
fields.forEach((name, at) => {
  Object.defineProperty(Row.prototype, name, { get() { return this.block.texts[this.places[at]]; } });
});
const trail = blocks.flatMap((block) => block.rows.map((places) => new Row(block, places)));
let matches = [];
let page = 1;

// Drawing a row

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
    call.addEventListener("click", () => {
      showOnly({ text: row.call });
      byId("search").focus();
    });
  }
  return [
    row.question && element("strong", "", row.question),
    row.formerly && element("small", "formerly", `formerly ${row.formerly}`),
    element("small", "", [row.agent, row.disposition].filter(Boolean).join(" · ")),
    // One call can be in several test runs, and each has its own answers and corrections.
    row.testRun && element("small", "run", `Test run ${row.testRun.slice(0, 8)}`, row.tested && ` of ${row.tested}`),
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

// Paging

function narrowedBy() {
  const picked = PICKERS.map(byId).filter((select) => select.value);
  const terms = [byId("search").value.trim(), ...picked.map((select) => select.selectedOptions[0].text)];
  return terms.filter(Boolean).map((term) => `“${term}”`).join(" and ");
}

function counted() {
  if (!narrowedBy()) return `${corrections(trail.length)}.`;
  const verb = matches.length === 1 ? "matches" : "match";
  return `${number(matches.length)} of ${corrections(trail.length)} ${verb} ${narrowedBy()}.`;
}

function draw(rows, printing) {
  const drawn = document.createDocumentFragment();
  for (const row of rows) drawn.append(drawRow(row, printing));
  byId("rows").replaceChildren(drawn);
  byId("table").hidden = !rows.length;
}

function showPage(wanted) {
  const pages = Math.max(1, Math.ceil(matches.length / PAGE_ROWS));
  page = Math.min(pages, Math.max(1, Math.trunc(wanted) || 1));
  const first = (page - 1) * PAGE_ROWS;
  const rows = matches.slice(first, first + PAGE_ROWS);
  draw(rows, false);
  const range = pages > 1 ? ` Showing ${number(first + 1)} to ${number(first + rows.length)}.` : "";
  byId("status").textContent = counted() + range;
  for (const pager of all(".pager")) {
    pager.hidden = pages === 1;
    Object.assign(pager.querySelector(".page"), { value: page, max: pages });
    pager.querySelector(".pages").textContent = number(pages);
    // Not `disabled`, which would take the keyboard's focus away at the last page.
    pager.querySelector(".previous").setAttribute("aria-disabled", page === 1);
    pager.querySelector(".next").setAttribute("aria-disabled", page === pages);
  }
  byId("print-choice").hidden = matches.length <= PRINT_ROWS;
  byId("download").disabled = !matches.length;
  byId("cut-short").hidden = true;
  describePrintout(rows.length);
}

// The new page is read from its top, so the focus goes to the same control of the upper pager.
function turnTo(wanted, control) {
  showPage(wanted);
  document.querySelector(`.pager ${control}`).focus();
}

// Searching

function fold(text) {
  const unaccented = text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  return unaccented.replace(/[ßæœøłđıς’]/g, (letter) => PLAIN_LETTERS[letter]);
}

// Each distinct text is searched once, however many rows share it.
function containing(word) {
  const names = word.length < SHORTEST_ID_SEARCH ? SEARCHED : [...SEARCHED, ...SEARCHED_IDS];
  const columns = names.map((name) => fields.indexOf(name));
  for (const block of blocks) block.folded ??= block.texts.map((text) => fold(text ?? ""));
  const hits = new Map(blocks.map((block) => [block, block.folded.map((text) => text.includes(word))]));
  return (row) => {
    const isHit = hits.get(row.block);
    return columns.some((at) => isHit[row.places[at]]) || row.call?.toLowerCase().startsWith(word);
  };
}

function search() {
  const [question, reviewer] = [byId("question").value, byId("reviewer").value];
  const typed = fold(byId("search").value).replace(/[“”„]/g, '"');
  const words = Array.from(typed.matchAll(/"([^"]+)"|\S+/g), ([word, phrase]) => phrase ?? word);
  const tests = [KINDS[byId("kind").value], ...words.map(containing)];
  if (question) tests.unshift((row) => row.questionId === question);
  if (reviewer) tests.unshift((row) => row.reviewerId === reviewer);
  matches = trail.filter((row) => tests.every((test) => test(row)));
  if (byId("order").value === "newest") matches.reverse();
  showPage(1);
}

function showOnly({ text = "", kind = "" }) {
  for (const id of PICKERS) byId(id).value = "";
  byId("search").value = text;
  byId("kind").value = kind;
  search();
}

// Where two choices would read the same, each also says what tells it apart.
function offer(select, field, label, distinction) {
  const examples = new Map(trail.filter((row) => row[field]).map((row) => [row[field], row]));
  const uses = new Map();
  for (const row of examples.values()) uses.set(label(row), (uses.get(label(row)) ?? 0) + 1);
  const text = (row) => (uses.get(label(row)) > 1 ? `${label(row)} · ${distinction(row)}` : label(row));
  const options = Array.from(examples, ([value, row]) => new Option(text(row), value));
  for (const option of options.sort((a, b) => a.text.localeCompare(b.text))) byId(select).add(option);
}

// Printing and downloading

// What the first page of a printout says before anything else. The style hides it on a screen.
function describePrintout(printed) {
  const cutShort = `INCOMPLETE: only ${number(printed)} of ${corrections(matches.length)} are printed.`;
  const notes = [narrowedBy() && `Filtered: ${counted()}`, printed < matches.length && cutShort].filter(Boolean);
  byId("printout").textContent = notes.join(" ");
  byId("printout").hidden = !notes.length;
  byId("searched").textContent = narrowedBy() && `Only corrections that match ${narrowedBy()}`;
  document.body.classList.toggle("narrowed", Boolean(narrowedBy()));
}

function drawForPrinting() {
  const rows = byId("print-all").checked ? matches : matches.slice(0, PRINT_ROWS);
  draw(rows, true);
  describePrintout(rows.length);
  byId("status").textContent = counted();
  byId("cut-short").textContent =
    `INCOMPLETE: only the first ${number(rows.length)} of ${corrections(matches.length)} are printed. ` +
    "Narrow the search, or tick “Print all” above the trail.";
  byId("cut-short").hidden = rows.length === matches.length;
}

// An apostrophe keeps a spreadsheet from running a formula: at the start of a cell, and wherever
// a spreadsheet that splits at semicolons or tabs would start one.
function csvCell(text) {
  const isNumber = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text);
  const inert = isNumber ? text : text.replace(/(^|[;\t\n])(?=[" ]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${inert.replaceAll('"', '""')}"`;
}

function download() {
  const cells = (row) => Object.values(CSV_COLUMNS).map((field) => row[field] ?? "");
  const lines = [Object.keys(CSV_COLUMNS), ...matches.map(cells)].map((line) => `${line.map(csvCell).join(",")}\r\n`);
  const link = element("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = `${byId("download").dataset.name}${narrowedBy() ? "-filtered" : ""}.csv`;
  link.click();
}

// Starting

offer(
  "question",
  "questionId",
  (row) => (row.formerly ? `${row.question} (formerly ${row.formerly})` : row.question),
  (row) => `${row.agent} · ${row.disposition} · ${row.valueId.slice(0, 8)}`,
);
offer(
  "reviewer",
  "reviewerId",
  (row) => [...new Set([row.reviewer, row.email])].filter(Boolean).join(", "),
  (row) => row.reviewerId.slice(0, 8),
);
byId("print-choice").lastElementChild.textContent = `Print all, not just the first ${number(PRINT_ROWS)} (slow)`;
byId("controls").hidden = byId("actions").hidden = false;
byId("controls").addEventListener("input", search);
for (const pager of all(".pager")) {
  pager.querySelector(".previous").addEventListener("click", () => turnTo(page - 1, ".previous"));
  pager.querySelector(".next").addEventListener("click", () => turnTo(page + 1, ".next"));
  pager.querySelector(".page").addEventListener("change", (event) => turnTo(event.target.valueAsNumber, ".page"));
}
for (const link of all("a[data-kind]")) link.addEventListener("click", () => showOnly({ kind: link.dataset.kind }));
byId("print").addEventListener("click", () => print());
byId("download").addEventListener("click", download);
addEventListener("beforeprint", drawForPrinting);
addEventListener("afterprint", () => showPage(page));
// After Back or a reload, the browser puts the controls back as they were, and sends no input event.
addEventListener("pageshow", () => {
  const restored = document.querySelector(".page").valueAsNumber;
  search();
  showPage(restored);
});
search();
