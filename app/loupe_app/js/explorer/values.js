// Values from a trace: folded when long, highlighted when JSON, and with a button that copies them.

import { button, classes, element } from "./dom.js";
import { plural } from "./format.js";

const FOLD_CHARACTERS = 900;
const FOLD_LINES = 14;
const JSON_TOKEN = /("(?:[^"\\\n]|\\.)*":?|-?\b\d[\d.eE+-]*|\b(?:true|false|null)\b)/;

/**
 * @param {Value} value
 * @param {{code?: boolean}} [options]
 */
export function valueBlock({ text, cut }, { code = false } = {}) {
  const isJson = /^[{[]\n/.test(text);
  const start = text.slice(0, FOLD_CHARACTERS).split("\n").slice(0, FOLD_LINES).join("\n");
  const body = element("div", classes("text", (code || isJson) && "code"));
  const block = element("div", "value", body);
  /** @param {boolean} whole */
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

/** @param {string} json */
function highlighted(json) {
  /** @param {string} token */
  const classOf = (token) => (token.endsWith(":") ? "json-key" : token.startsWith('"') ? "json-text" : "json-literal");
  return json.split(JSON_TOKEN).map((piece, at) => (at % 2 ? element("span", classOf(piece), piece) : piece));
}

/** @param {Value} value */
export function copyButton({ text, cut }) {
  const label = cut ? "Copy the start" : "Copy";
  /** @param {Event} event */
  const copy = async (event) => {
    event.preventDefault(); // It may be in the summary of a fold.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else copyOverPlainHttp(text, node);
    node.textContent = "Copied";
    setTimeout(() => node.replaceChildren(label), 1200);
  };
  const node = button("link copy", copy, label);
  return node;
}

/**
 * Browsers offer `navigator.clipboard` only on HTTPS and on localhost.
 * @param {string} text
 * @param {HTMLElement} beside
 */
function copyOverPlainHttp(text, beside) {
  const area = Object.assign(element("textarea"), { value: text });
  beside.after(area);
  area.select();
  document.execCommand("copy");
  area.remove();
}

/**
 * @param {string} className
 * @param {Child} title
 * @param {Value | null} copied
 * @param {...Child} children
 */
export function card(className, title, copied, ...children) {
  const heading = element("header", "", title, element("span", "spacer"), copied?.text && copyButton(copied));
  return element("section", `card ${className}`, heading, ...children);
}

/**
 * @param {string} className
 * @param {Child} title
 * @param {Value | null | undefined} value
 * @param {{code?: boolean}} [options]
 */
export function valueCard(className, title, value, options) {
  return value && card(className, title, value, valueBlock(value, options));
}

/** @param {[string, string][]} facts */
export function factList(facts) {
  return element(
    "dl",
    "facts",
    facts.map(([label, text]) => element("div", "", element("dt", "", label), element("dd", "", text))),
  );
}
