// A run as a tree beside its timeline.

import { channelOf } from "./channel.js";
import { Controls } from "./controls.js";
import { classes, closest, element, icon, withAttributes } from "./dom.js";
import { Finder } from "./finder.js";
import { clamp, VirtualList } from "./list.js";
import { Outline } from "./outline.js";
import { durationCell, flag, hiddenFlags, nameCell, stepBar, usageCells } from "./step_row.js";
import { shareAt, Timeline } from "./timeline.js";

export class Waterfall {
  /**
   * @param {HTMLElement} root
   * @param {WaterfallData} data
   */
  constructor(root, data) {
    this.root = root;
    this.rows = data.rows;
    this.channel = channelOf(data.channel);
    this.memory = this.channel.memory;
    this.outline = new Outline(data.rows, this.memory);
    this.timeline = new Timeline(data.duration_ms, this.memory, () => this.draw());
    this.failures = this.outline.where((row) => data.rows.error[row] !== null);
    this.criticalPath = Map.groupBy(data.critical_path, ([idx]) => idx);
    this.list = new VirtualList({
      role: "tree",
      label: "Steps",
      memory: this.memory,
      drawRow: (position) => this.row(this.outline.visible[position]),
      onClick: (position, event) => this.click(this.outline.visible[position], event),
    });
    this.finder = new Finder(this, data.searches_content);
    this.list.node.onwheel = (event) => this.wheel(event);
    this.controls = new Controls(this);

    this.channel.on("select", "list", () => this.showSelected());
    this.channel.on("focus", "list", () => this.list.node.focus({ preventScroll: true }));
    this.finder.search(this.memory.query ?? "");
    if (this.memory.shown !== this.channel.selected) this.showSelected();
  }

  get current() {
    return this.outline.rowOf[this.channel.selected ?? -1] ?? -1;
  }

  /** @param {number | undefined} row */
  choose(row) {
    if (row !== undefined && row >= 0) this.channel.select(this.rows.idx[row]);
  }

  showSelected() {
    const row = this.current;
    if (row < 0) return;
    this.memory.shown = this.channel.selected;
    this.outline.reveal(row);
    const [start, end] = this.timesOf(row);
    if (end < this.timeline.start || start > this.timeline.end) this.timeline.pan(this.timeline.shareOf(start) - 0.1);
    this.draw();
    this.list.scrollTo(this.outline.positionOf(row));
  }

  /** @param {number} row */
  timesOf(row) {
    return [this.rows.start_ms[row], this.rows.start_ms[row] + this.rows.duration_ms[row]];
  }

  /** @param {() => void} action */
  change(action) {
    action();
    this.draw();
  }

  /**
   * Collapse or expand many rows. The chosen one stays in view.
   * @param {() => void} action
   */
  keepingChosenRow(action) {
    action();
    this.outline.expandAbove(this.current);
    this.draw();
    this.list.scrollTo(this.outline.positionOf(this.current));
  }

  /**
   * @param {number} row
   * @param {MouseEvent} event
   */
  click(row, event) {
    if (closest(event, ".caret")) this.change(() => this.outline.setCollapsed([row], !this.outline.collapsed.has(row)));
    else if (event.detail === 2) this.zoomTo(row);
    else this.choose(row);
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const sideways = event.shiftKey
      ? event.deltaX || event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey || event.metaKey)
      this.timeline.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), shareAt(this.controls.axis, event));
    else if (sideways && this.timeline.isZoomed) this.timeline.pan(sideways / this.controls.axis.clientWidth);
    else return;
    event.preventDefault();
  }

  /** @param {number} by */
  move(by) {
    const { visible } = this.outline;
    this.choose(visible[clamp(this.outline.positionOf(this.current) + by, 0, visible.length - 1)]);
  }

  close() {
    const row = this.current;
    if (this.rows.descendants[row] && !this.outline.collapsed.has(row))
      this.change(() => this.outline.setCollapsed([row], true));
    else this.choose(this.outline.parent[row]);
  }

  open() {
    if (this.outline.collapsed.has(this.current)) this.change(() => this.outline.setCollapsed([this.current], false));
    else if (this.rows.descendants[this.current]) this.move(1);
  }

  /** @param {number} row */
  zoomTo(row) {
    if (row < 0) return;
    const [start, end] = this.timesOf(row);
    this.timeline.show(start - (end - start) / 20, end + (end - start) / 20);
  }

  /** @param {number} row */
  row(row) {
    const { rows, timeline } = this;
    const collapsed = this.outline.collapsed.has(row);
    const isParent = rows.descendants[row] > 0;
    const caret = element("span", isParent ? "caret" : "no-caret", isParent && icon(collapsed ? "right" : "down"));
    const found = this.finder.marked.has(row);
    const segments = this.memory.critical ? this.criticalSegments(row, collapsed) : [];
    // The instants between a parent's children would only speckle its bar.
    const drawn = segments.filter(([, start, end]) => !isParent || end - start > timeline.width / 400);
    const flags = [...(collapsed ? hiddenFlags(rows, row) : []), found && flag("found", "Found", "found")];
    const node = element(
      "div",
      classes(
        "row",
        found && "match",
        rows.left_out[row] && "uncounted",
        this.memory.critical && !segments.length && "off-path",
      ),
      nameCell(rows, row, { caret, flags }),
      element(
        "span",
        "track",
        stepBar(rows, row, timeline),
        drawn.map(([, start, end]) => timeline.bar("critical", start, end)),
      ),
      durationCell(rows, row),
      usageCells(rows, row),
    );
    return withAttributes(node, {
      role: "treeitem",
      "data-step": rows.idx[row],
      "aria-level": rows.depth[row] + 1,
      "aria-expanded": isParent ? !collapsed : null,
      "aria-selected": row === this.current,
    });
  }

  /**
   * A collapsed row stands for all below it. Segments less than a pixel apart are drawn as one.
   * @param {number} row
   * @param {boolean} collapsed
   */
  criticalSegments(row, collapsed) {
    const steps = this.rows.idx.slice(row, row + 1 + (collapsed ? this.rows.descendants[row] : 0));
    /** @type {Segment[]} */
    const joined = [];
    for (const [idx, start, end] of steps
      .flatMap((one) => this.criticalPath.get(one) ?? [])
      .sort((a, b) => a[1] - b[1])) {
      const last = joined.at(-1);
      const outOfView = end < this.timeline.start || (last && last[2] > this.timeline.end);
      if (last && (outOfView || start - last[2] < this.timeline.width / 1000)) last[2] = end;
      else joined.push([idx, start, end]);
    }
    return joined;
  }

  draw() {
    this.controls.draw();
    this.finder.draw();
    this.list.resize(this.outline.visible.length);
  }
}

/**
 * @param {HTMLElement} root
 * @param {WaterfallData} data
 */
export function waterfall(root, data) {
  const view = new Waterfall(root, data);
  const observer = new ResizeObserver(() => view.change(() => view.controls.overview.paint()));
  observer.observe(root);
  return () => {
    observer.disconnect();
    view.channel.off("list");
  };
}
