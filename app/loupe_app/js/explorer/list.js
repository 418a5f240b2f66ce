// A list of any length with only the rows in view in the document, and the keys that drive it.

import { closest, element, icon, withAttributes } from "./dom.js";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 6;

/**
 * @typedef {object} ListOptions
 * @property {string} role
 * @property {string} label
 * @property {Memory} memory
 * @property {(position: number) => HTMLElement} drawRow
 * @property {(position: number, event: MouseEvent) => void} onClick
 */

export class VirtualList {
  count = 0;

  /** @param {ListOptions} options */
  constructor({ role, label, memory, drawRow, onClick }) {
    this.memory = memory;
    this.drawRow = drawRow;
    this.rows = element("div", "rows");
    this.sizer = element("div", "sizer", this.rows);
    this.node = withAttributes(element("div", "viewport", this.sizer), { role, tabindex: 0, "aria-label": label });
    this.node.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.node.onscroll = () => {
      memory.scrollTop = this.node.scrollTop;
      this.draw();
    };
    this.node.onclick = (event) => {
      const row = closest(event, "[data-position]");
      if (row) onClick(Number(row.getAttribute("data-position")), event);
    };
  }

  get pageRows() {
    return Math.max(1, Math.floor(this.node.clientHeight / ROW_HEIGHT));
  }

  /** @param {number} count */
  resize(count) {
    this.count = count;
    this.sizer.style.height = `${count * ROW_HEIGHT}px`;
    this.node.scrollTop = this.memory.scrollTop ?? 0;
    this.draw();
  }

  /**
   * A row just out of view is brought to the edge, and one further off to the middle.
   * @param {number} position
   */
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
    const positions = Array.from({ length }, (_, offset) => first + offset);
    this.rows.style.transform = `translateY(${first * ROW_HEIGHT}px)`;
    this.rows.replaceChildren(...positions.map((at) => withAttributes(this.drawRow(at), { "data-position": at })));
    const selected = this.rows.querySelector("[aria-selected=true]");
    if (selected) selected.id = "selected-row";
    this.node.setAttribute("aria-activedescendant", selected?.id ?? "");
  }
}

/** @typedef {[actions: Record<string, () => unknown>, shown: string, description: string]} Shortcut */

/**
 * @param {VirtualList} list
 * @param {(by: number) => void} move
 * @returns {Shortcut[]}
 */
export function movementKeys(list, move) {
  return [
    [{ ArrowUp: () => move(-1), ArrowDown: () => move(1) }, "↑ ↓", "Previous, next row"],
    [{ PageUp: () => move(-list.pageRows), PageDown: () => move(list.pageRows) }, "PgUp PgDn", "A screen at a time"],
    [{ Home: () => move(-Infinity), End: () => move(Infinity) }, "Home End", "First, last row"],
  ];
}

/**
 * Make the shortcuts work inside `root`, and return a button that lists them.
 * @param {HTMLElement} root
 * @param {Shortcut[]} shortcuts
 */
export function bindKeys(root, shortcuts) {
  const actions = Object.assign({}, ...shortcuts.map(([keys]) => keys));
  root.tabIndex = -1; // A click anywhere in it then gives it the keys.
  root.onkeydown = (event) => {
    event.stopPropagation(); // Streamlit has keys of its own.
    if (closest(event, "input") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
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

/**
 * The next of the sorted `positions` after `current`, or the previous one. It wraps around at the ends.
 * @param {number[]} positions
 * @param {number} current
 * @param {number} direction
 * @returns {number | undefined}
 */
export function nextAmong(positions, current, direction) {
  if (direction > 0) return positions.find((one) => one > current) ?? positions[0];
  return positions.findLast((one) => one < current) ?? positions.at(-1);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
