// What is above a waterfall or a diff: the run's title, totals, error and findings.

import { channelOf } from "./channel.js";
import { button, classes, element, fold, icon, link, setPressed, withAttributes } from "./dom.js";
import { number, plural } from "./format.js";
import { noteParts } from "./notes.js";

const STEP_LINKS = 4;
const FEW_ATTRIBUTES = 6;
/** @type {Record<string, string>} */
const OUTCOME_MARKS = { ok: "✓", recovered: "↻", failed: "✕", unfinished: "…" };

/** @param {string} outcome */
const outcomePill = (outcome) => element("span", `pill ${outcome}`, `${OUTCOME_MARKS[outcome]} ${outcome}`);
/** @param {(string | TextLink)[]} parts */
const metaLine = (parts) =>
  element(
    "div",
    "meta",
    parts.map((part) => element("span", "", typeof part === "string" ? part : link(part.to, "", part.text))),
  );
/** @param {HTMLElement} node */
const titled = (node) => withAttributes(node, { title: node.textContent });

/**
 * @param {HTMLElement} root
 * @param {RunHeading & {tags: string[]}} run
 */
export function runTitle(root, run) {
  const tags = run.tags.map((tag) => element("span", "tag", tag));
  root.append(
    element("div", "title", titled(element("h1", "", run.name)), outcomePill(run.outcome), tags),
    metaLine(run.meta),
  );
}

/**
 * @param {HTMLElement} root
 * @param {RunTotals} data
 */
export function runTotals(root, { channel, totals, relatives, notes, attributes }) {
  const figures = totals.map(({ label, text, note }) =>
    element("div", "", element("dt", "", label), element("dd", "", text, note && element("small", "", note))),
  );
  const remarks = [
    ...notes.map((one) => element("span", "", noteParts(one, channelOf(channel)))),
    ...relatives.map(({ text, run, diff }) =>
      element("span", "", link(run, "", text), " (", link(diff, "", "diff"), ")"),
    ),
  ];
  root.append(element("dl", "totals", figures));
  if (remarks.length) root.append(element("div", "meta relatives", remarks));
  if (attributes.length) root.append(attributeList(attributes, channelOf(channel).memory));
}

/**
 * Each value links to the runs that have it. A long list is folded.
 * @param {Attribute[]} attributes
 * @param {Memory} memory
 */
function attributeList(attributes, memory) {
  const build = () =>
    element(
      "div",
      "meta",
      attributes.map(({ name, value, to }) => element("span", "", `${name} `, link(to, "", value))),
    );
  if (attributes.length <= FEW_ATTRIBUTES) return element("div", "attributes", build());
  const node = fold("attributes", plural(attributes.length, "attribute"), build, memory.showsAttributes);
  node.addEventListener("toggle", () => Object.assign(memory, { showsAttributes: node.open }));
  return node;
}

/**
 * @param {HTMLElement} root
 * @param {{channel: string, error: string, notes: Note[]}} data
 */
export function runFailure(root, { channel, error, notes }) {
  const origin = notes.flatMap((one) => [...noteParts(one, channelOf(channel)), " "]);
  const parts = [icon("error"), element("div", "message", error), element("p", "", origin)];
  root.append(
    withAttributes(element("div", "failure error", parts), { role: "region", "aria-label": "Why the run failed" }),
  );
}

/**
 * @param {HTMLElement} root
 * @param {{runs: (RunLine & {reason: string})[]}} data
 */
export function runLinks(root, { runs }) {
  /** @param {RunLine & {reason: string}} run */
  const line = ({ to, reason, outcome, meta }) =>
    link(to, "partner", element("div", "title", element("b", "", reason), outcomePill(outcome)), metaLine(meta));
  root.append(...runs.map(line));
}

/**
 * @param {HTMLElement} root
 * @param {{headline: string, tally: string, caveat: string | null, swapped: string}} data
 */
export function diffTitle(root, { headline, tally, caveat, swapped }) {
  const swap = link(swapped, "control", "⇄ Swap A and B");
  root.append(
    element(
      "div",
      "title",
      element("h1", "", headline),
      element("span", "muted", tally),
      element("span", "spacer"),
      swap,
    ),
  );
  if (caveat) root.append(metaLine([caveat]));
}

/**
 * @param {HTMLElement} root
 * @param {{a: RunLine, b: RunLine, totals: ComparedTotal[]}} data
 */
export function diffTotals(root, { a, b, totals }) {
  /** @type {(letter: string, run: RunLine, side: "a" | "b") => HTMLElement} */
  const line = (letter, run, side) => {
    const name = titled(link(run.to, "", run.name));
    const who = element(
      "th",
      "who",
      element("div", "title", element("span", "letter", letter), name, outcomePill(run.outcome)),
      metaLine(run.meta),
    );
    /** @param {ComparedTotal} one */
    const cell = (one) =>
      element(
        "td",
        "",
        one[side].text,
        side === "b" && one.change && element("span", "change", one.change),
        one[side].note && element("small", "", one[side].note),
      );
    return element("tr", "", who, totals.map(cell));
  };
  const heading = element(
    "tr",
    "",
    element("td"),
    totals.map((one) => element("th", "", one.a.label)),
  );
  root.append(element("table", "", heading, line("A", a, "a"), line("B", b, "b")));
}

/**
 * @param {HTMLElement} root
 * @param {{channel: string, findings: Finding[], can_read_more: boolean}} data
 * @param {Component} component
 */
export function findings(root, data, component) {
  const channel = channelOf(data.channel);
  /** @param {Finding} finding */
  const line = ({ kind, title, text, steps }) => {
    /** @param {number} idx */
    const show = (idx) => () => {
      channel.emit("mark", steps);
      channel.goTo(idx);
    };
    const links = steps
      .slice(0, STEP_LINKS)
      .map((idx, at) => button("link", show(idx), `${at ? "" : steps.length > 1 ? "steps " : "step "}${idx}`));
    const rest =
      steps.length > STEP_LINKS && button("link", show(steps[STEP_LINKS]), `+${number(steps.length - STEP_LINKS)}`);
    return element("li", kind, icon(kind), element("b", "", title), titled(element("span", "said", text)), links, rest);
  };
  const read = button(
    "link",
    () => {
      read.replaceWith("Reading every tool call…");
      component.setTriggerValue("read", true);
    },
    "Look for serial and repeated tool calls",
  );
  const last = data.can_read_more ? ["This run is long.", read] : !data.findings.length && "Nothing stands out.";
  root.append(element("ul", "", data.findings.map(line), last && element("li", "muted", last)));
}

/**
 * @param {HTMLElement} root
 * @param {{channel: string, bars: ContextBar[], caption: string}} data
 */
export function contextChart(root, { channel: name, bars, caption }) {
  const channel = channelOf(name);
  const largest = bars.reduce((most, bar) => Math.max(most, bar.input_tokens), 1);
  /** @param {ContextBar} bar */
  const column = ({ idx, input_tokens: input, cache_read_tokens: cached, calls }) => {
    const [whole, part] = [element("span", "fresh"), element("span", "cached")];
    whole.style.height = `${(100 * input) / largest}%`;
    part.style.height = `${(100 * cached) / Math.max(1, input)}%`;
    whole.append(part);
    const title = `Step ${idx}: ${number(input)} input tokens, ${number(cached)} cached${calls > 1 ? ` (the largest of ${number(calls)} calls)` : ""}`;
    return withAttributes(
      button("column", () => channel.goTo(idx), whole),
      { title, "aria-label": title, "data-step": idx, tabindex: -1 },
    );
  };
  const columns = bars.map(column);
  const mark = () => {
    for (const [at, node] of columns.entries()) setPressed(node, bars[at].idx === channel.selected);
  };
  /** @type {(className: string, label: string) => HTMLElement} */
  const key = (className, label) => element("span", "legend", element("span", className), label);
  const heading = [
    element("b", "", "Input tokens per call"),
    element("span", "muted", caption),
    element("span", "spacer"),
  ];
  root.append(
    element("header", "", heading, bars.length > 0 && [key("cached", "cached"), key("fresh", "not cached")]),
    element("div", classes("columns", bars.length > 40 && "dense"), columns),
  );
  channel.on("select", "chart", mark);
  mark();
}
