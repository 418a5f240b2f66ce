// Two runs step beside step, with both timelines on one scale.

import { channelOf } from "./channel.js";
import { button, classes, element, icon, iconButton, setPressed, withAttributes } from "./dom.js";
import { number, plural } from "./format.js";
import { bindKeys, clamp, movementKeys, nextAmong, VirtualList } from "./list.js";
import { durationCell, nameCell, stepBar } from "./step_row.js";
import { Overview, Timeline } from "./timeline.js";

export const CHANGE_MARKS = { same: "=", changed: "≠", added: "+", removed: "−" };

/** @typedef {number | [number, number]} Line The number of a pair, or a fold: `[first pair, pair after the last]`. */

class DiffList {
  /** @type {Line[]} */
  lines = [];

  /**
   * @param {HTMLElement} root
   * @param {DiffData} data
   */
  constructor(root, data) {
    this.root = root;
    this.data = data;
    this.pairs = data.pairs;
    this.channel = channelOf(data.channel);
    this.memory = this.channel.memory;
    this.memory.opened ??= new Set();
    this.opened = this.memory.opened;
    this.differences = [...data.pairs.change.keys()].filter((pair) => data.pairs.change[pair] !== "same");
    this.timeline = new Timeline(data.duration_ms, {}, () => {});
    this.list = new VirtualList({
      role: "listbox",
      label: "Aligned steps",
      memory: this.memory,
      drawRow: (position) => this.row(this.lines[position]),
      onClick: (position) => this.click(this.lines[position]),
    });
    this.overviews = [this.overview("a"), this.overview("b")];
    this.axes = ["a", "b"].map(() => element("span", "track axis"));
    const [a, b] = ["A", "B"].map((letter, at) =>
      element(
        "span",
        "half",
        element("span", "idx", letter),
        element("span", "name", "Step"),
        this.axes[at],
        element("span", "figure", "Duration"),
      ),
    );
    const lanes = this.overviews.map(({ node }, at) =>
      element("div", "lane", element("span", "letter", "AB"[at]), node),
    );
    this.status = withAttributes(element("span", "muted"), { role: "status" });
    this.toggleButton = button("control", () => this.toggleFolds(), "Show unchanged");
    this.toggleButton.disabled = !data.folds.length;
    root.append(this.toolbar(), ...lanes, element("div", "row heading", a, element("span", "mark"), b), this.list.node);

    this.channel.on("select", "list", () => this.showSelected());
    this.draw();
    this.showSelected();
  }

  /** @param {"a" | "b"} side */
  overview(side) {
    const changes = new Map(this.pairs[side].map((idx, pair) => [idx, this.pairs.change[pair]]));
    const label = `The steps of ${side.toUpperCase()} in time`;
    return new Overview(this.data[side], this.timeline.total, {
      layers: Object.keys(CHANGE_MARKS),
      classOf: (idx) => changes.get(idx),
      label,
    });
  }

  get current() {
    return this.channel.selected ?? -1;
  }

  toggleFolds() {
    this.memory.unfolded = !this.memory.unfolded;
    this.opened.clear();
    this.draw();
  }

  toolbar() {
    /** @param {number} direction */
    const jump = (direction) => {
      const pair = nextAmong(this.differences, this.current, direction);
      if (pair !== undefined) this.channel.select(pair);
    };
    const help = bindKeys(this.root, [
      ...movementKeys(this.list, (by) => this.channel.select(clamp(this.current + by, 0, this.pairs.a.length - 1))),
      [{ n: () => jump(1), N: () => jump(-1) }, "n N", "Next, previous difference"],
      [{ u: () => this.toggleFolds() }, "u", "Show, fold unchanged steps"],
    ]);
    const arrows = [
      iconButton("up", "Previous difference", () => jump(-1)),
      iconButton("down", "Next difference", () => jump(1)),
    ];
    const firstPair = this.data.first;
    const first = firstPair !== null && button("control", () => this.channel.select(firstPair), "First difference");
    return element(
      "div",
      "toolbar",
      first,
      first && element("span", "group", arrows),
      this.status,
      element("span", "spacer"),
      this.toggleButton,
      help,
    );
  }

  draw() {
    const folds = new Map(this.memory.unfolded ? [] : this.data.folds.filter(([first]) => !this.opened.has(first)));
    this.lines = [];
    for (let pair = 0; pair < this.pairs.a.length; pair = folds.get(pair) ?? pair + 1) {
      const end = folds.get(pair);
      this.lines.push(end === undefined ? pair : [pair, end]);
    }
    const place = this.differences.indexOf(this.current) + 1;
    this.status.textContent = `${place ? `${number(place)} of ` : ""}${plural(this.differences.length, "difference")}`;
    setPressed(this.toggleButton, this.memory.unfolded);
    for (const axis of this.axes) axis.replaceChildren(...this.timeline.ticks(axis.clientWidth));
    this.list.resize(this.lines.length);
  }

  showSelected() {
    const pair = this.channel.selected;
    if (pair === null) return;
    const around = this.data.folds.find(([first, end]) => first <= pair && pair < end);
    if (around) this.opened.add(around[0]);
    this.draw();
    this.list.scrollTo(this.lines.indexOf(pair));
  }

  /** @param {Line} line */
  click(line) {
    if (!Array.isArray(line)) return this.channel.select(line);
    this.opened.add(line[0]);
    this.draw();
  }

  /** @param {Line} line */
  row(line) {
    if (Array.isArray(line)) {
      const node = element("div", "row fold", icon("expand"), plural(line[1] - line[0], "unchanged step"));
      return withAttributes(node, { role: "option" });
    }
    const change = this.pairs.change[line];
    const title = change === "changed" ? `changed: ${this.pairs.fields[line]}` : change;
    const mark = withAttributes(element("span", "mark", change !== "same" && CHANGE_MARKS[change]), {
      title,
      role: "img",
      "aria-label": title,
    });
    const node = element(
      "div",
      classes("row", change, line === this.data.first && "first"),
      this.half("a", line),
      mark,
      this.half("b", line),
    );
    return withAttributes(node, { role: "option", "aria-selected": line === this.channel.selected });
  }

  /**
   * @param {"a" | "b"} side
   * @param {number} pair
   */
  half(side, pair) {
    const [rows, idx] = [this.data[side], this.pairs[side][pair]];
    const isEnding = this.pairs.a[pair] === null && this.pairs.b[pair] === null;
    if (isEnding) return element("span", "half", element("span", "idx"), element("span", "name", "End of the run"));
    if (idx === null) return element("span", "half absent");
    const track = element("span", "track", stepBar(rows, idx, this.timeline));
    return element(
      "span",
      "half",
      element("span", "idx", String(idx)),
      nameCell(rows, idx),
      track,
      durationCell(rows, idx),
    );
  }
}

/**
 * @param {HTMLElement} root
 * @param {DiffData} data
 */
export function diffList(root, data) {
  const view = new DiffList(root, data);
  const observer = new ResizeObserver(() => {
    for (const overview of view.overviews) overview.paint();
    view.draw();
  });
  observer.observe(root);
  return () => {
    observer.disconnect();
    view.channel.off("list");
  };
}
