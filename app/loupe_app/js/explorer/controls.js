// What surrounds the waterfall's rows: toolbar and keys, overview, axis, and the filter by kind.

import { KINDS, button, element, iconButton, kindBadge, withAttributes } from "./dom.js";
import { duration, number, plural } from "./format.js";
import { bindKeys, clamp, movementKeys, nextAmong } from "./list.js";
import { Overview, brushing, shareAt, spanning } from "./timeline.js";

export class Controls {
  constructor(view) {
    this.view = view;
    view.root.append(this.toolbar(), this.overviewStrip(), this.heading(), view.list.node, this.footer());
  }

  toolbar() {
    const { outline, timeline, finder, memory } = this.view;
    const toError = (direction) => this.view.choose(nextAmong(this.view.failures, this.view.current, direction));
    const toggleCritical = () => this.view.change(() => (memory.critical = !memory.critical));
    const collapseAll = () => this.view.change(() => outline.collapseAll());
    const expandAll = () => this.view.change(() => outline.expandAll());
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
      [{ c: toggleCritical }, "c", "Critical path"],
    ]);
    const errors = iconButton("error", "Next error", () => toError(1), plural(this.view.failures.length, "error"));
    errors.disabled = !this.view.failures.length;
    errors.classList.toggle("alarming", !errors.disabled);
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
      group(
        iconButton("minus", "Zoom out", () => zoom(0.5)),
        iconButton("plus", "Zoom in", () => zoom(2)),
        this.resetButton,
      ),
      help,
    );
  }

  overviewStrip() {
    const { rows, timeline } = this.view;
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
    const { timeline } = this.view;
    this.axis = withAttributes(element("span", "track axis"), { title: "Drag to zoom" });
    brushing(
      this.axis,
      (from, to) =>
        from < to && timeline.show(timeline.start + from * timeline.width, timeline.start + to * timeline.width),
    );
    const grip = withAttributes(element("span", "grip"), { title: "Drag to widen" });
    grip.onpointerdown = (down) => grip.setPointerCapture(down.pointerId);
    grip.onpointermove = (event) => {
      if (grip.hasPointerCapture(event.pointerId))
        this.view.change(() => (this.view.memory.nameShare = clamp(shareAt(this.view.root, event), 0.15, 0.6)));
    };
    const figures = ["Duration", "Tokens", "Cost"].map((name) => element("span", "figure", name));
    return element("div", "row heading", element("span", "name", "Step", grip), this.axis, figures);
  }

  footer() {
    const byKind = Object.groupBy(this.view.rows.kind, (kind) => kind);
    this.chips = Object.keys(KINDS)
      .filter((kind) => byKind[kind])
      .map((kind) => {
        const toggle = () => this.view.change(() => this.view.outline.toggleKind(kind));
        const chip = button(
          "chip",
          toggle,
          kindBadge(kind),
          KINDS[kind],
          element("span", "muted", number(byKind[kind].length)),
        );
        return withAttributes(chip, { "data-kind": kind, title: "Show only the chosen kinds" });
      });
    this.status = withAttributes(element("span", "muted"), { role: "status" });
    return element("div", "toolbar footer", this.chips, element("span", "spacer"), this.status);
  }

  draw() {
    const { outline, timeline } = this.view;
    if (this.view.memory.nameShare)
      this.view.root.style.setProperty("--name-width", `${100 * this.view.memory.nameShare}%`);
    this.axis.replaceChildren(...timeline.ticks(this.axis.clientWidth));
    spanning(this.window, timeline.start / timeline.total, timeline.end / timeline.total).hidden = !timeline.isZoomed;
    this.resetButton.disabled = !timeline.isZoomed;
    this.criticalButton.setAttribute("aria-pressed", Boolean(this.view.memory.critical));
    for (const chip of this.chips) chip.setAttribute("aria-pressed", outline.kinds.has(chip.dataset.kind));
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
