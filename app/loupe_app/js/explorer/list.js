// A list of any length with only the rows in view in the document, and the keys that drive it.

import { element, icon, withAttributes } from "./dom.js";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 6;

export class VirtualList {
  count = 0;

  constructor({ role, label, memory, drawRow, onClick }) {
    Object.assign(this, { memory, drawRow });
    this.rows = element("div", "rows");
    this.sizer = element("div", "sizer", this.rows);
    this.node = withAttributes(element("div", "viewport", this.sizer), { role, tabindex: 0, "aria-label": label });
    this.node.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.node.onscroll = () => {
      memory.scrollTop = this.node.scrollTop;
      this.draw();
    };
    this.node.onclick = (event) => {
      const row = event.target.closest("[data-position]");
      if (row) onClick(Number(row.dataset.position), event);
    };
  }

  get pageRows() {
    return Math.max(1, Math.floor(this.node.clientHeight / ROW_HEIGHT));
  }

  resize(count) {
    this.count = count;
    this.sizer.style.height = `${count * ROW_HEIGHT}px`;
    this.node.scrollTop = this.memory.scrollTop ?? 0;
    this.draw();
  }

  // A row just out of view is brought to the edge, and one further off to the middle.
  scrollTo(position) {
    const { scrollTop, clientHeight } = this.node;
    const top = position * ROW_HEIGHT;
    const nearest = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    this.node.scrollTop = Math.abs(nearest - scrollTop) > 2 * ROW_HEIGHT ? top - clientHeight / 2 : nearest;
    this.memory.scrollTop = this.node.scrollTop;
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.node.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const length = Math.max(0, Math.min(this.count - first, this.pageRows + 2 * SPARE_ROWS));
    const row = (_, offset) => withAttributes(this.drawRow(first + offset), { "data-position": first + offset });
    this.rows.style.transform = `translateY(${first * ROW_HEIGHT}px)`;
    this.rows.replaceChildren(...Array.from({ length }, row));
    const selected = this.rows.querySelector("[aria-selected=true]");
    if (selected) selected.id = "selected-row";
    this.node.setAttribute("aria-activedescendant", selected?.id ?? "");
  }
}

// Each shortcut is `[{key: action}, how it is shown, what it does]`.
export function movementKeys(list, move) {
  return [
    [{ ArrowUp: () => move(-1), ArrowDown: () => move(1) }, "↑ ↓", "Previous, next row"],
    [{ PageUp: () => move(-list.pageRows), PageDown: () => move(list.pageRows) }, "PgUp PgDn", "A screen at a time"],
    [{ Home: () => move(-Infinity), End: () => move(Infinity) }, "Home End", "First, last row"],
  ];
}

// Make the shortcuts work inside `root`, and return a button that lists them.
export function bindKeys(root, shortcuts) {
  const actions = Object.assign({}, ...shortcuts.map(([keys]) => keys));
  root.tabIndex = -1; // A click anywhere in it then gives it the keys.
  root.onkeydown = (event) => {
    event.stopPropagation(); // Streamlit has keys of its own.
    if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key) || (event.key === "Enter" && event.target.matches("button, summary")))
      return;
    event.preventDefault();
    actions[event.key]();
  };
  const lines = shortcuts.flatMap(([, shown, does]) => [
    element(
      "dt",
      "",
      shown.split(" ").map((key) => element("kbd", "", key)),
    ),
    element("dd", "", does),
  ]);
  const summary = withAttributes(element("summary", "control", icon("keys")), { title: "Keys", "aria-label": "Keys" });
  return element("details", "keys", summary, element("dl", "", lines));
}

// The next of some rising `positions` after `current`, or the last before it, going round at the ends.
export function nextAmong(positions, current, direction) {
  if (direction > 0) return positions.find((one) => one > current) ?? positions[0];
  return positions.findLast((one) => one < current) ?? positions.at(-1);
}

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
