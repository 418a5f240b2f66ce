// The stretch of a run's time that is in view, its axis, and the overview on which it is chosen.

import { element, withAttributes } from "./dom.js";
import { tick } from "./format.js";
import { clamp } from "./list.js";

const NARROWEST_MS = 0.05;
const TICK_PIXELS = 58;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200].map((seconds) => seconds * 1000);

export class Timeline {
  /**
   * @param {number} totalMs
   * @param {Memory} memory
   * @param {() => void} onChange
   */
  constructor(totalMs, memory, onChange) {
    this.total = Math.max(totalMs, NARROWEST_MS);
    this.memory = memory;
    this.onChange = onChange;
    this.start = memory.window?.[0] ?? 0;
    this.end = memory.window?.[1] ?? this.total;
  }

  get width() {
    return this.end - this.start;
  }

  get isZoomed() {
    return this.width < this.total;
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  show(start, end) {
    const width = clamp(end - start, NARROWEST_MS, this.total);
    this.start = clamp(start, 0, this.total - width);
    this.end = this.start + width;
    this.memory.window = this.isZoomed ? [this.start, this.end] : null;
    this.onChange();
  }

  reset() {
    this.show(0, this.total);
  }

  /**
   * The time at `share` of the width stays where it is.
   * @param {number} factor
   * @param {number} [share]
   */
  zoom(factor, share = 0.5) {
    const still = this.start + share * this.width;
    this.show(still - (share * this.width) / factor, still + ((1 - share) * this.width) / factor);
  }

  /** @param {number} share */
  pan(share) {
    this.show(this.start + share * this.width, this.end + share * this.width);
  }

  /** @param {number} ms */
  shareOf(ms) {
    return (ms - this.start) / this.width;
  }

  /**
   * A bar for a stretch of time, or nothing when that is out of view.
   * @param {string} className
   * @param {number} start
   * @param {number} end
   */
  bar(className, start, end) {
    if (end < this.start || start > this.end) return null;
    return spanning(element("span", className), clamp(this.shareOf(start), 0, 1), clamp(this.shareOf(end), 0, 1));
  }

  /** @param {number} pixels */
  ticks(pixels) {
    const least = this.width / Math.max(1, pixels / TICK_PIXELS);
    const unit = least > Math.max(...CLOCK_STEPS) ? 86400000 : 1;
    const power = unit * 10 ** Math.floor(Math.log10(least / unit));
    const round = [1, 2, 5, 10].map((factor) => factor * power);
    const step = (least > 10000 && unit === 1 ? CLOCK_STEPS : round).find((one) => one >= least) ?? least;
    const found = [];
    for (let count = Math.ceil(this.start / step); count * step <= this.end; count++) {
      const share = this.shareOf(count * step);
      const label = (1 - share) * pixels > 40 && tick(count * step, step);
      found.push(spanning(element("span", "tick", label), share, share));
    }
    return found;
  }
}

/**
 * @param {HTMLElement} node
 * @param {number} from
 * @param {number} to
 */
export function spanning(node, from, to) {
  Object.assign(node.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });
  return node;
}

/**
 * @param {HTMLElement} node
 * @param {MouseEvent} event
 */
export const shareAt = (node, event) =>
  clamp((event.clientX - node.getBoundingClientRect().left) / node.clientWidth, 0, 1);

/**
 * Let a drag across `node` choose a stretch of it. A click chooses one of no width.
 * @param {HTMLElement} node
 * @param {(from: number, to: number) => void} onChosen
 */
export function brushing(node, onChosen) {
  node.onpointerdown = (down) => {
    const brush = element("span", "brush");
    /** @type {(event: PointerEvent) => [number, number]} */
    const stretch = (event) => {
      const ends = [shareAt(node, down), shareAt(node, event)];
      return [Math.min(...ends), Math.max(...ends)];
    };
    node.setPointerCapture(down.pointerId);
    node.onpointermove = (event) => node.append(spanning(brush, ...stretch(event)));
    node.onpointerup = (event) => {
      node.onpointermove = node.onpointerup = null;
      brush.remove();
      const [from, to] = stretch(event);
      onChosen(from, (to - from) * node.clientWidth < 4 ? from : to);
    };
  };
}

// Every step as a thin line, in the colour of the CSS class that `classOf` names. Later `layers` are on top.
export class Overview {
  /**
   * @param {StepRows} rows
   * @param {number} totalMs
   * @param {{layers: string[], classOf: (row: number) => string | undefined, label: string}} options
   */
  constructor(rows, totalMs, { layers, classOf, label }) {
    this.rows = rows;
    this.totalMs = totalMs;
    this.layers = layers;
    this.classOf = classOf;
    this.canvas = withAttributes(element("canvas"), { role: "img", "aria-label": label });
    this.swatches = layers.map((name) => element("span", `swatch ${name}`));
    this.node = element("div", "overview", this.canvas, this.swatches);
  }

  paint() {
    const { start_ms: starts, duration_ms: durations } = this.rows;
    const [width, height] = [this.canvas.clientWidth * devicePixelRatio, this.canvas.clientHeight * devicePixelRatio];
    Object.assign(this.canvas, { width, height });
    const thickness = clamp(height / starts.length, 2 * devicePixelRatio, 4 * devicePixelRatio);
    const scale = width / Math.max(this.totalMs, NARROWEST_MS);
    const context = this.canvas.getContext("2d");
    if (!context) return;
    const names = starts.map((_, row) => this.classOf(row));
    this.layers.forEach((name, layer) => {
      context.fillStyle = getComputedStyle(this.swatches[layer]).color;
      /** @type {{x: number, y: number, length: number} | null} */
      let painted = null; // Most steps of a long run fall on the pixel of the one before.
      names.forEach((own, row) => {
        if (own !== name) return;
        const y = Math.round(((height - thickness) * row) / Math.max(1, starts.length - 1));
        const [x, length] = [Math.floor(starts[row] * scale), Math.max(2, Math.round(durations[row] * scale))];
        if (painted?.x === x && painted.y === y && painted.length >= length) return;
        painted = { x, y, length };
        context.fillRect(x, y, length, thickness);
      });
    });
  }
}
