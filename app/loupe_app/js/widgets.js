// Text is only ever written with textContent.

import { anchor, follow } from "./links.js";

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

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

function tableCell(cell, numeric) {
  const node = element("td", numeric ? "numeric" : cell.text.length > 32 ? "long" : "", piece(cell));
  if (cell.text.length > 32) node.title = cell.text;
  if (cell.bar !== undefined) {
    const bar = element("i", "bar");
    bar.style.setProperty("--share", Math.min(1, Math.max(0, cell.bar)));
    node.append(bar);
  }
  return node;
}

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

const widgets = {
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
        row.onclick = () => getSelection().toString() || follow(href);
      }
      return row;
    });
    if (data.ids) head.unshift(element("th", "tick"));
    const table = element("table", "", element("thead", "", element("tr", "", ...head)), element("tbody", "", ...rows));
    const frame = element("div", "frame", table);
    if (data.maxHeight) frame.style.maxHeight = `${data.maxHeight}px`;
    return frame;
  },

  notes: ({ data }) =>
    element("ul", `notes ${data.style}`, ...data.lines.map((line) => element("li", "", ...line.map(piece)))),

  conversation({ data }) {
    const message = ([speaker, cell]) =>
      element("div", `message ${speaker.toLowerCase()}`, element("span", "speaker", speaker), piece(cell));
    const turn = ({ facts, messages }) =>
      element("article", "turn", element("header", "", ...facts.map(piece)), ...messages.map(message));
    return element("div", "conversation", ...data.turns.map(turn));
  },

  navigation({ data }) {
    const links = data.pages.map(piece);
    links.find((link) => link.classList.contains("strong"))?.setAttribute("aria-current", "page");
    const bar = element("nav", "", element("span", "brand", element("i", "lens"), "Agent Loupe"), ...links);
    if (data.badge) bar.append(element("span", "badge", data.badge));
    return bar;
  },

  go({ data, parentElement }) {
    if (!parentElement.querySelector(".root")) follow(data.href);
    return element("span");
  },
};

export default function (component) {
  const { parentElement, data } = component;
  const old = parentElement.querySelector(".root");
  const drawn = JSON.stringify(data);
  if (old?.drawn === drawn) return;
  const root = widgets[data.widget](component);
  root.classList.add("root");
  root.drawn = drawn;
  const scrolled = old?.scrollTop ?? 0;
  old ? old.replaceWith(root) : parentElement.append(root);
  root.scrollTop = scrolled;
}
