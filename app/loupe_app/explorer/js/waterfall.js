// A run as a tree beside its timeline.

import { channelOf } from "./channel.js";
import { KINDS, button, classes, element, icon, iconButton, kindBadge, withAttributes } from "./dom.js";
import { Finder } from "./finder.js";
import { duration, number, plural } from "./format.js";
import { VirtualList, bindKeys, clamp, movementKeys, nextAmong } from "./list.js";
import { Outline } from "./outline.js";
import { durationCell, flag, hiddenFlags, nameCell, stepBar, usageCells } from "./step_row.js";
import { Overview, Timeline, brushing, shareAt, spanning } from "./timeline.js";

class Waterfall {
  constructor(root, data) {
    Object.assign(this, { root, rows: data.rows, channel: channelOf(data.channel) });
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
    this.finder = new Finder(this, data.searches_content ? "Find in run" : "Find a name or error");
    this.list.node.onwheel = (event) => this.wheel(event);
    root.append(this.toolbar(), this.overviewStrip(), this.heading(), this.list.node, this.footer());

    this.channel.on("select", "list", () => this.showSelected());
    this.finder.search(this.memory.query ?? "");
    if (this.memory.shown !== this.channel.selected) this.showSelected();
  }

  get current() {
    return this.outline.rowOf[this.channel.selected ?? -1] ?? -1;
  }

  choose(row) {
    if (row !== undefined && row >= 0) this.channel.select(this.rows.idx[row]);
  }

  showSelected() {
    const row = this.current;
    if (row < 0 || (this.memory.shown === this.channel.selected && this.isInView(row))) return;
    this.memory.shown = this.channel.selected;
    this.outline.reveal(row);
    const [start, end] = this.timesOf(row);
    if (end < this.timeline.start || start > this.timeline.end) this.timeline.pan(this.timeline.shareOf(start) - 0.1);
    this.draw();
    this.list.scrollTo(this.outline.positionOf(row));
  }

  isInView(row) {
    return this.list.rows.querySelector(`[data-step="${this.rows.idx[row]}"]`) !== null;
  }

  timesOf(row) {
    return [this.rows.start_ms[row], this.rows.start_ms[row] + this.rows.duration_ms[row]];
  }

  change(action) {
    action();
    this.draw();
  }

  click(row, event) {
    if (event.target.closest(".caret")) this.change(() => this.outline.setCollapsed([row], !this.outline.collapsed.has(row)));
    else if (event.detail === 2) this.zoomTo(row);
    else this.choose(row);
  }

  wheel(event) {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey || event.metaKey) this.timeline.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 100), shareAt(this.axis, event));
    else if (sideways && this.timeline.isZoomed) this.timeline.pan(sideways / this.axis.clientWidth);
    else return;
    event.preventDefault();
  }

  move(by) {
    const { visible } = this.outline;
    this.choose(visible[clamp(this.outline.positionOf(this.current) + by, 0, visible.length - 1)]);
  }

  close() {
    const row = this.current;
    if (this.rows.descendants[row] && !this.outline.collapsed.has(row)) this.change(() => this.outline.setCollapsed([row], true));
    else this.choose(this.outline.parent[row]);
  }

  open() {
    if (this.outline.collapsed.has(this.current)) this.change(() => this.outline.setCollapsed([this.current], false));
    else if (this.rows.descendants[this.current]) this.move(1);
  }

  zoomTo(row) {
    if (row < 0) return;
    const [start, end] = this.timesOf(row);
    this.timeline.show(start - (end - start) / 20, end + (end - start) / 20);
  }

  toolbar() {
    const { outline, timeline, finder, memory } = this;
    const toError = (direction) => this.choose(nextAmong(this.failures, this.current, direction));
    const toggleCritical = () => this.change(() => (memory.critical = !memory.critical));
    const collapseAll = () => this.change(() => outline.collapseAll());
    const expandAll = () => this.change(() => outline.expandAll());
    const zoom = (factor) => timeline.zoom(factor, this.current < 0 ? 0.5 : clamp(timeline.shareOf(this.timesOf(this.current)[0]), 0, 1));
    const help = bindKeys(this.root, [
      ...movementKeys(this.list, (by) => this.move(by)),
      [{ ArrowLeft: () => this.close(), ArrowRight: () => this.open() }, "← →", "Collapse, expand"],
      [{ "[": collapseAll, "]": expandAll }, "[ ]", "Collapse, expand all"],
      [{ e: () => toError(1), E: () => toError(-1) }, "e E", "Next, previous error"],
      [{ "/": () => finder.input.focus() }, "/", "Find in run"],
      [{ n: () => finder.jump(1), N: () => finder.jump(-1) }, "n N", "Next, previous match"],
      [{ "+": () => zoom(2), "=": () => zoom(2), "-": () => zoom(0.5) }, "+ -", "Zoom in, out"],
      [{ z: () => this.zoomTo(this.current), 0: () => timeline.reset() }, "z 0", "Zoom to the step, to the run"],
      [{ a: () => timeline.pan(-0.2), d: () => timeline.pan(0.2) }, "a d", "Pan left, right"],
      [{ c: toggleCritical }, "c", "Critical path"],
    ]);
    const errors = iconButton("error", "Next error", () => toError(1), plural(this.failures.length, "error"));
    errors.classList.toggle("alarming", !(errors.disabled = !this.failures.length));
    this.criticalButton = iconButton("path", "Critical path", toggleCritical, "Critical path");
    this.resetButton = iconButton("fit", "Show the whole run", () => timeline.reset());
    const group = (...buttons) => element("span", "group", buttons);
    return element(
      "div",
      "toolbar",
      finder.node,
      errors,
      this.criticalButton,
      element("span", "spacer"),
      group(iconButton("collapse", "Collapse all", collapseAll), iconButton("expand", "Expand all", expandAll)),
      group(iconButton("minus", "Zoom out", () => zoom(0.5)), iconButton("plus", "Zoom in", () => zoom(2)), this.resetButton),
      help,
    );
  }

  overviewStrip() {
    const { rows, timeline } = this;
    this.overview = new Overview(rows, timeline.total, {
      layers: [...Object.keys(KINDS).map((kind) => `kind-${kind}`), "failed"],
      classOf: (row) => (rows.error[row] === null ? `kind-${rows.kind[row]}` : "failed"),
      label: "The whole run. Drag to zoom.",
    });
    this.window = this.overview.node.appendChild(element("span", "window"));
    brushing(this.overview.node, (from, to) => {
      if (from < to) timeline.show(from * timeline.total, to * timeline.total);
      else timeline.pan(timeline.shareOf(from * timeline.total) - 0.5);
    });
    return withAttributes(this.overview.node, { title: "Drag to zoom" });
  }

  heading() {
    const { timeline } = this;
    this.axis = withAttributes(element("span", "track axis"), { title: "Drag to zoom" });
    brushing(this.axis, (from, to) => from < to && timeline.show(timeline.start + from * timeline.width, timeline.start + to * timeline.width));
    const grip = withAttributes(element("span", "grip"), { title: "Drag to widen" });
    grip.onpointerdown = (down) => grip.setPointerCapture(down.pointerId);
    grip.onpointermove = (event) => {
      if (grip.hasPointerCapture(event.pointerId)) this.change(() => (this.memory.nameShare = clamp(shareAt(this.root, event), 0.15, 0.6)));
    };
    const figures = ["Duration", "Tokens", "Cost"].map((name) => element("span", "figure", name));
    return element("div", "row heading", element("span", "name", "Step", grip), this.axis, figures);
  }

  footer() {
    const byKind = Object.groupBy(this.rows.kind, (kind) => kind);
    this.chips = Object.keys(KINDS).filter((kind) => byKind[kind]).map((kind) => {
      const toggle = () => this.change(() => this.outline.toggleKind(kind));
      const chip = button("chip", toggle, kindBadge(kind), KINDS[kind], element("span", "muted", number(byKind[kind].length)));
      return withAttributes(chip, { "data-kind": kind, title: "Show only the chosen kinds" });
    });
    this.status = withAttributes(element("span", "muted"), { role: "status" });
    return element("div", "toolbar footer", this.chips, element("span", "spacer"), this.status);
  }

  row(row) {
    const { rows, timeline } = this;
    const collapsed = this.outline.collapsed.has(row);
    const isParent = rows.descendants[row] > 0;
    const caret = element("span", isParent ? "caret" : "no-caret", isParent && icon(collapsed ? "right" : "down"));
    const found = this.finder.marked.has(row);
    const segments = this.memory.critical ? this.criticalSegments(row, collapsed) : [];
    const flags = [...(collapsed ? hiddenFlags(rows, row) : []), found && flag("found", "Found", "found")];
    const node = element(
      "div",
      classes("row", found && "match", rows.left_out[row] && "uncounted", this.memory.critical && !segments.length && "off-path"),
      nameCell(rows, row, { caret, flags }),
      element("span", "track", stepBar(rows, row, timeline), segments.map(([, start, end]) => timeline.bar("critical", start, end))),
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

  // A collapsed row stands for all below it. Segments less than a pixel apart are drawn as one.
  criticalSegments(row, collapsed) {
    const steps = this.rows.idx.slice(row, row + 1 + (collapsed ? this.rows.descendants[row] : 0));
    const joined = [];
    for (const [idx, start, end] of steps.flatMap((one) => this.criticalPath.get(one) ?? []).sort((a, b) => a[1] - b[1])) {
      const outOfView = end < this.timeline.start || joined.at(-1)?.[2] > this.timeline.end;
      if (joined.length && (outOfView || start - joined.at(-1)[2] < this.timeline.width / 1000)) joined.at(-1)[2] = end;
      else joined.push([idx, start, end]);
    }
    return joined;
  }

  draw() {
    const { outline, timeline } = this;
    if (this.memory.nameShare) this.root.style.setProperty("--name-width", `${100 * this.memory.nameShare}%`);
    this.axis.replaceChildren(...timeline.ticks(this.axis.clientWidth));
    spanning(this.window, timeline.start / timeline.total, timeline.end / timeline.total).hidden = !timeline.isZoomed;
    this.resetButton.disabled = !timeline.isZoomed;
    this.criticalButton.setAttribute("aria-pressed", Boolean(this.memory.critical));
    for (const chip of this.chips) chip.setAttribute("aria-pressed", outline.kinds.has(chip.dataset.kind));
    this.status.textContent = this.statusText();
    this.finder.draw();
    this.list.resize(outline.visible.length);
  }

  statusText() {
    const { outline, timeline } = this;
    const hidden = outline.length - outline.visible.length;
    const failed = hidden && this.failures.length - outline.visible.filter((row) => this.rows.error[row] !== null).length;
    const parts = [hidden && `${plural(hidden, "step")} hidden${failed ? `, ${number(failed)} failed` : ""}`];
    return [...parts, timeline.isZoomed && `${duration(timeline.width)} of ${duration(timeline.total)}`].filter(Boolean).join(" · ");
  }
}

export function waterfall(root, data) {
  const view = new Waterfall(root, data);
  const observer = new ResizeObserver(() => view.change(() => view.overview.paint()));
  observer.observe(root);
  return () => observer.disconnect();
}
