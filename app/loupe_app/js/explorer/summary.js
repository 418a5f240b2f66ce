// What stands above a waterfall or a diff: who the run is, its totals, and what to notice in it.

import { channelOf } from "./channel.js";
import { button, classes, element, icon, link, withAttributes } from "./dom.js";
import { number } from "./format.js";

const STEP_LINKS = 4;
const OUTCOME_MARKS = { ok: "✓", recovered: "↻", failed: "✕", unfinished: "…" };

const outcomePill = (outcome) => element("span", `pill ${outcome}`, `${OUTCOME_MARKS[outcome]} ${outcome}`);
const metaLine = (parts) =>
  element(
    "div",
    "meta",
    parts.map((part) => element("span", "", part.to ? link(part.to, "", part.text) : part)),
  );
const titled = (node) => withAttributes(node, { title: node.textContent });

export function runTitle(root, run) {
  const tags = run.tags.map((tag) => element("span", "tag", tag));
  root.append(
    element("div", "title", titled(element("h1", "", run.name)), outcomePill(run.outcome), tags),
    metaLine(run.meta),
  );
}

export function runTotals(root, { totals, relatives, note }) {
  const figure = ({ label, text, note }) =>
    element("div", "", element("dt", "", label), element("dd", "", text, note && element("small", "", note)));
  const relative = ({ text, run, diff }) => element("span", "", link(run, "", text), " (", link(diff, "", "diff"), ")");
  root.append(element("dl", "totals", totals.map(figure)));
  if (relatives.length || note)
    root.append(element("div", "meta relatives", note && element("span", "", note), relatives.map(relative)));
}

export function runLinks(root, { runs }) {
  const line = ({ to, reason, outcome, meta }) =>
    link(to, "partner", element("div", "title", element("b", "", reason), outcomePill(outcome)), metaLine(meta));
  root.append(...runs.map(line));
}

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

export function diffTotals(root, { a, b, totals }) {
  const line = (letter, run, side) => {
    const name = titled(link(run.to, "", run.name));
    const who = element(
      "th",
      "who",
      element("div", "title", element("span", "letter", letter), name, outcomePill(run.outcome)),
      metaLine(run.meta),
    );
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

export function findings(root, data, component) {
  const channel = channelOf(data.channel);
  const line = ({ kind, title, text, steps }) => {
    const show = (idx) => () => {
      channel.emit("mark", steps);
      channel.select(idx);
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

export function contextChart(root, { channel: name, bars, caption }) {
  const channel = channelOf(name);
  const largest = bars.reduce((most, bar) => Math.max(most, bar.input_tokens), 1);
  const column = ({ idx, input_tokens: input, cache_read_tokens: cached, calls }) => {
    const [whole, part] = [element("span", "fresh"), element("span", "cached")];
    whole.style.height = `${(100 * input) / largest}%`;
    part.style.height = `${(100 * cached) / Math.max(1, input)}%`;
    whole.append(part);
    const title = `Step ${idx}: ${number(input)} input tokens, ${number(cached)} cached${calls > 1 ? ` (the largest of ${number(calls)} calls)` : ""}`;
    return withAttributes(
      button("column", () => channel.select(idx), whole),
      { title, "aria-label": title, "data-step": idx, tabindex: -1 },
    );
  };
  const columns = bars.map(column);
  const mark = () =>
    columns.forEach((node, at) => node.setAttribute("aria-pressed", bars[at].idx === channel.selected));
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
