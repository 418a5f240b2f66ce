// A value from a trace, `{text, cut}`: the start of its text, and how many more characters the server kept back.

import { button, classes, element } from "./dom.js";
import { plural } from "./format.js";

const FOLD_CHARACTERS = 900;
const FOLD_LINES = 14;
const JSON_TOKEN = /("(?:[^"\\\n]|\\.)*":?|-?\b\d[\d.eE+-]*|\b(?:true|false|null)\b)/;

export function valueBlock({ text, cut }, { code = false } = {}) {
  const isJson = /^[{[]\n/.test(text);
  const start = text.slice(0, FOLD_CHARACTERS).split("\n").slice(0, FOLD_LINES).join("\n");
  const body = element("div", classes("text", (code || isJson) && "code"));
  const block = element("div", "value", body);
  const show = (whole) => {
    const shown = whole ? text : start;
    body.replaceChildren(...(isJson ? highlighted(shown) : [shown]));
    const label = whole ? "Show less" : `Show ${plural(text.length - start.length, "more character")}`;
    const toggle = start.length < text.length && button("link", () => show(!whole), label);
    const note =
      whole && cut > 0 && element("span", "muted", `${plural(cut, "more character")} in the download of this run.`);
    block.replaceChildren(body, element("div", "more", toggle, note));
  };
  show(start.length === text.length);
  return block;
}

function highlighted(json) {
  const classOf = (token) => (token.endsWith(":") ? "json-key" : token.startsWith('"') ? "json-text" : "json-literal");
  return json.split(JSON_TOKEN).map((piece, at) => (at % 2 ? element("span", classOf(piece), piece) : piece));
}

export function copyButton({ text, cut }) {
  const label = cut ? "Copy the start" : "Copy";
  const copy = async (event) => {
    event.preventDefault(); // It may stand in the summary of a fold.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else copyOverPlainHttp(text, node);
    node.textContent = "Copied";
    setTimeout(() => (node.textContent = label), 1200);
  };
  const node = button("link copy", copy, label);
  return node;
}

// Browsers offer `navigator.clipboard` only on HTTPS and on localhost.
function copyOverPlainHttp(text, beside) {
  const area = Object.assign(element("textarea"), { value: text });
  beside.after(area);
  area.select();
  document.execCommand("copy");
  area.remove();
}

export function card(className, title, copied, ...children) {
  const heading = element("header", "", title, element("span", "spacer"), copied?.text && copyButton(copied));
  return element("section", `card ${className}`, heading, ...children);
}

export function valueCard(className, title, value, options) {
  return value && card(className, title, value, valueBlock(value, options));
}

export function factList(facts) {
  return element(
    "dl",
    "facts",
    facts.map(([label, text]) => element("div", "", element("dt", "", label), element("dd", "", text))),
  );
}
