// The widgets of `widgets/__init__.py`.

import { element } from "./elements.js";
import { anchor, follow } from "./links.js";

/** @param {Cell} cell */
function piece(cell) {
  const node = cell.link ? anchor(cell.text, cell.link) : element("span", "", cell.text);
  if (cell.tone) node.classList.add(cell.tone);
  if (cell.hint) node.title = cell.hint;
  if (cell.swatch) {
    const swatch = element("i", "swatch");
    swatch.style.background = cell.swatch;
    node.prepend(swatch);
  }
  return node;
}

/**
 * @param {Cell} cell
 * @param {boolean} numeric
 */
function tableCell(cell, numeric) {
  const node = element("td", numeric ? "numeric" : cell.text.length > 32 ? "long" : "", piece(cell));
  if (cell.text.length > 32) node.title = cell.text;
  if (cell.bar !== undefined) {
    const bar = element("i", "bar");
    bar.style.setProperty("--share", String(Math.min(1, Math.max(0, cell.bar))));
    node.append(bar);
  }
  return node;
}

/**
 * @param {string} id
 * @param {Set<string>} ticked
 * @param {(ids: string[]) => void} report
 */
function tickBox(id, ticked, report) {
  const box = element("input");
  box.type = "checkbox";
  box.checked = ticked.has(id);
  box.setAttribute("aria-label", `Tick ${id}`);
  box.onchange = () => {
    box.checked ? ticked.add(id) : ticked.delete(id);
    report([...ticked]);
  };
  const node = element("td", "tick", element("label", "", box));
  node.onclick = (event) => event.stopPropagation();
  return node;
}

/** @type {Record<string, (component: Component<any>) => HTMLElement>} */
const widgets = {
  /** @param {Component<TableData>} component */
  table({ data, setTriggerValue }) {
    const numeric = data.headers.map((header) => header.align === "right");
    const head = data.headers.map((header, i) => element("th", numeric[i] ? "numeric" : "", piece(header)));
    const ticked = new Set(data.ticked);
    const rows = data.rows.map((cells, position) => {
      const row = element("tr", "", ...cells.map((cell, i) => tableCell(cell, numeric[i])));
      if (data.ids) row.prepend(tickBox(data.ids[position], ticked, (ids) => setTriggerValue("ticked", ids)));
      const href = cells.find((cell) => cell.link)?.link;
      if (href) {
        row.className = "linked";
        row.onclick = () => getSelection()?.toString() || follow(href);
      }
      return row;
    });
    if (data.ids) head.unshift(element("th", "tick"));
    const table = element("table", "", element("thead", "", element("tr", "", ...head)), element("tbody", "", ...rows));
    const frame = element("div", "frame", table);
    if (data.maxHeight) frame.style.maxHeight = `${data.maxHeight}px`;
    return frame;
  },

  /** @param {Component<{style: string, lines: Cell[][]}>} component */
  notes: ({ data }) =>
    element("ul", `notes ${data.style}`, ...data.lines.map((line) => element("li", "", ...line.map(piece)))),

  /** @param {Component<{turns: Turn[]}>} component */
  conversation({ data }) {
    /** @param {[string, Cell]} message */
    const message = ([speaker, cell]) =>
      element("div", `message ${speaker.toLowerCase()}`, element("span", "speaker", speaker), piece(cell));
    /** @param {Turn} turn */
    const turn = ({ facts, messages }) =>
      element("article", "turn", element("header", "", ...facts.map(piece)), ...messages.map(message));
    return element("div", "conversation", ...data.turns.map(turn));
  },

  /** @param {Component<{pages: Cell[], badge: string | null}>} component */
  navigation({ data }) {
    const links = data.pages.map(piece);
    links.find((link) => link.classList.contains("strong"))?.setAttribute("aria-current", "page");
    const bar = element("nav", "", element("span", "brand", element("i", "lens"), "Agent Loupe"), ...links);
    if (data.badge) bar.append(element("span", "badge", data.badge));
    return bar;
  },

  /** @param {Component<{href: string}>} component */
  go({ data, parentElement }) {
    if (!parentElement.querySelector(".root")) follow(data.href);
    return element("span");
  },
};

/** @type {WeakMap<Element, string>} The data from which each widget was drawn. */
const drawnFrom = new WeakMap();

/** @param {Component<{widget: string}>} component */
export default function (component) {
  const { parentElement, data } = component;
  const old = parentElement.querySelector(".root");
  const drawn = JSON.stringify(data);
  if (old && drawnFrom.get(old) === drawn) return;
  const root = widgets[data.widget](component);
  root.classList.add("root");
  drawnFrom.set(root, drawn);
  const scrolled = old?.scrollTop ?? 0;
  old ? old.replaceWith(root) : parentElement.append(root);
  root.scrollTop = scrolled;
}
