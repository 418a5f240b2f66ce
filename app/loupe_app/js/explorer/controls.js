// What surrounds the waterfall's rows: toolbar and keys, overview, axis, and the filter by kind.

import { button, element, iconButton, KINDS, kindBadge, setPressed, withAttributes } from "./dom.js";
import { duration, number, plural } from "./format.js";
import { bindKeys, clamp, movementKeys, nextAmong } from "./list.js";
import { brushing, Overview, shareAt, spanning } from "./timeline.js";

/** @import { Waterfall } from "./waterfall.js" */

export class Controls {
  /** @param {Waterfall} view */
  constructor(view) {
    this.view = view;
    const { rows, timeline, memory } = view;
    this.toggleCritical = () => view.change(() => Object.assign(memory, { critical: !memory.critical }));
    this.criticalButton = iconButton("path", "Critical path", this.toggleCritical, "Critical path");
    this.resetButton = iconButton("fit", "Show the whole run", () => timeline.reset());
    this.overview = new Overview(rows, timeline.total, {
      layers: [...Object.keys(KINDS).map((kind) => `kind-${kind}`), "failed"],
      classOf: (row) => (rows.error[row] === null ? `kind-${rows.kind[row]}` : "failed"),
      label: "The whole run. Drag to zoom.",
    });
    this.window = this.overview.node.appendChild(element("span", "window"));
    this.axis = withAttributes(element("span", "track axis"), { title: "Drag to zoom" });
    this.chips = new Map([...new Set(rows.kind)].map((kind) => [kind, this.chip(kind)]));
    this.status = withAttributes(element("span", "muted"), { role: "status" });
    view.root.append(this.toolbar(), this.overviewStrip(), this.heading(), view.list.node, this.footer());
  }

  toolbar() {
    const { outline, timeline, finder } = this.view;
    /** @param {number} direction */
    const toError = (direction) => this.view.choose(nextAmong(this.view.failures, this.view.current, direction));
    const collapseAll = () => this.view.keepingChosenRow(() => outline.collapseAll());
    const expandAll = () => this.view.keepingChosenRow(() => outline.expandAll());
    /** @param {number} factor */
    const zoom = (factor) =>
      timeline.zoom(
        factor,
        this.view.current < 0 ? 0.5 : clamp(timeline.shareOf(this.view.timesOf(this.view.current)[0]), 0, 1),
      );
    const help = bindKeys(this.view.root, [
      ...movementKeys(this.view.list, (by) => this.view.move(by)),
      [{ ArrowLeft: () => this.view.close(), ArrowRight: () => this.view.open() }, "← →", "Collapse, expand"],
      [{ "[": collapseAll, "]": expandAll }, "[ ]", "Collapse, expand all"],
      [{ e: () => toError(1), E: () => toError(-1) }, "e E", "Next, previous error"],
      [{ "/": () => finder.input.focus() }, "/", "Find in run"],
      [{ n: () => finder.jump(1), N: () => finder.jump(-1) }, "n N", "Next, previous match"],
      [{ "+": () => zoom(2), "=": () => zoom(2), "-": () => zoom(0.5) }, "+ -", "Zoom in, out"],
      [
        { z: () => this.view.zoomTo(this.view.current), 0: () => timeline.reset() },
        "z 0",
        "Zoom to the step, to the run",
      ],
      [{ a: () => timeline.pan(-0.2), d: () => timeline.pan(0.2) }, "a d", "Pan left, right"],
      [{ c: this.toggleCritical }, "c", "Critical path"],
    ]);
    const errors = iconButton(
      "error",
      "Next error",
      () => toError(1),
      plural(this.view.failures.length, "failed step"),
    );
    errors.disabled = !this.view.failures.length;
    errors.classList.toggle("alarming", !errors.disabled);
    /** @param {HTMLElement[]} buttons */
    const group = (...buttons) => element("span", "group", buttons);
    return element(
      "div",
      "toolbar",
      finder.node,
      errors,
      this.criticalButton,
      element("span", "spacer"),
      group(iconButton("collapse", "Collapse all", collapseAll), iconButton("expand", "Expand all", expandAll)),
      group(
        iconButton("minus", "Zoom out", () => zoom(0.5)),
        iconButton("plus", "Zoom in", () => zoom(2)),
        this.resetButton,
      ),
      help,
    );
  }

  overviewStrip() {
    const { timeline } = this.view;
    brushing(this.overview.node, (from, to) => {
      if (from < to) timeline.show(from * timeline.total, to * timeline.total);
      else timeline.pan(timeline.shareOf(from * timeline.total) - 0.5);
    });
    return withAttributes(this.overview.node, { title: "Drag to zoom" });
  }

  heading() {
    const { timeline } = this.view;
    brushing(
      this.axis,
      (from, to) =>
        from < to && timeline.show(timeline.start + from * timeline.width, timeline.start + to * timeline.width),
    );
    const grip = withAttributes(element("span", "grip"), { title: "Drag to widen" });
    grip.onpointerdown = (down) => grip.setPointerCapture(down.pointerId);
    grip.onpointermove = (event) => {
      if (!grip.hasPointerCapture(event.pointerId)) return;
      this.view.memory.nameShare = clamp(shareAt(this.view.root, event), 0.15, 0.6);
      this.view.draw();
    };
    const figures = ["Duration", "Tokens", "Cost"].map((name) => element("span", "figure", name));
    return element("div", "row heading", element("span", "name", "Step", grip), this.axis, figures);
  }

  /**
   * The number is that of the run's totals: a twin, a wrapper or a cached answer is a row, but not a call.
   * @param {string} kind
   */
  chip(kind) {
    const { rows, outline } = this.view;
    const all = outline.where((row) => rows.kind[row] === kind);
    const counted = all.filter((row) => rows.counted[row]).length;
    const toggle = () => this.view.change(() => outline.toggleKind(kind));
    const chip = button("chip", toggle, kindBadge(kind), KINDS[kind], element("span", "muted", number(counted)));
    const rest = all.length > counted ? ` Not counted: ${plural(all.length - counted, "more row")}.` : "";
    return withAttributes(chip, { "data-kind": kind, title: `Show only the chosen kinds.${rest}` });
  }

  footer() {
    const chips = Object.keys(KINDS).map((kind) => this.chips.get(kind));
    return element("div", "toolbar footer", chips, element("span", "spacer"), this.status);
  }

  draw() {
    const { outline, timeline } = this.view;
    if (this.view.memory.nameShare)
      this.view.root.style.setProperty("--name-width", `${100 * this.view.memory.nameShare}%`);
    this.axis.replaceChildren(...timeline.ticks(this.axis.clientWidth));
    spanning(this.window, timeline.start / timeline.total, timeline.end / timeline.total).hidden = !timeline.isZoomed;
    this.resetButton.disabled = !timeline.isZoomed;
    setPressed(this.criticalButton, this.view.memory.critical);
    for (const [kind, chip] of this.chips) setPressed(chip, outline.kinds.has(kind));
    this.status.textContent = this.statusText();
  }

  statusText() {
    const { outline, timeline } = this.view;
    const hidden = outline.length - outline.visible.length;
    const failed =
      hidden && this.view.failures.length - outline.visible.filter((row) => this.view.rows.error[row] !== null).length;
    const parts = [hidden && `${plural(hidden, "step")} hidden${failed ? `, ${number(failed)} failed` : ""}`];
    return [...parts, timeline.isZoomed && `${duration(timeline.width)} of ${duration(timeline.total)}`]
      .filter(Boolean)
      .join(" · ");
  }
}
