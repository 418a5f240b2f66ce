// Find in a run. Names, models and errors are searched here at once; the server adds the steps whose content matches.

import { channelOf } from "./channel.js";
import { element, iconButton, withAttributes } from "./dom.js";
import { number } from "./format.js";
import { nextAmong } from "./list.js";

/** @import { Waterfall } from "./waterfall.js" */

const TYPING_PAUSE_MS = 350;

export class Finder {
  /** @type {number[]} */
  matches = [];
  /** @type {Set<number>} */
  marked = new Set();
  isWaiting = false;
  /** The direction of a jump that was asked for before there was a match, or 0. */
  pendingJump = 0;
  timer = 0;

  /**
   * @param {Waterfall} waterfall
   * @param {boolean} searchesContent
   */
  constructor(waterfall, searchesContent) {
    this.searchesContent = searchesContent;
    const placeholder = searchesContent ? "Find in run" : "Find a name or error";
    this.waterfall = waterfall;
    const { channel, outline } = waterfall;
    this.count = withAttributes(element("span", "count"), { role: "status" });
    this.input = withAttributes(element("input"), { type: "text", placeholder, "aria-label": "Find in run" });
    this.input.oninput = () => this.search(this.input.value);
    this.input.onkeydown = (event) => {
      if (event.key === "Enter") this.jump(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") waterfall.list.node.focus();
    };
    const arrows = [
      iconButton("up", "Previous match", () => this.jump(-1)),
      iconButton("down", "Next match", () => this.jump(1)),
    ];
    this.node = element("div", "finder", this.input, this.count, arrows);

    /** @param {number[]} steps */
    const rowsOf = (steps) => steps.map((idx) => outline.rowOf[idx]);
    channel.on("found", "list", (text, steps) => {
      if (text !== this.input.value) return;
      this.isWaiting = false;
      this.mark([...this.matches, ...rowsOf(steps)]);
      if (this.pendingJump) this.jump(this.pendingJump);
    });
    channel.on("mark", "list", (steps) => {
      this.search("");
      this.mark(steps.length > 1 ? rowsOf(steps) : []);
    });
  }

  /** @param {string} text */
  search(text) {
    const { channel, outline, rows } = this.waterfall;
    const wanted = text.toLowerCase();
    /** @param {number} row */
    const holds = (row) =>
      [rows.label, rows.model, rows.error].some((column) => column[row]?.toLowerCase().includes(wanted));
    this.input.value = channel.memory.query = text;
    this.pendingJump = 0;
    this.isWaiting = Boolean(text) && this.searchesContent;
    this.mark(text ? outline.where(holds) : []);
    clearTimeout(this.timer);
    if (this.isWaiting) this.timer = setTimeout(() => channel.emit("search", text), TYPING_PAUSE_MS);
  }

  /** @param {number[]} rows */
  mark(rows) {
    this.marked = new Set(rows);
    this.matches = [...this.marked].sort((a, b) => a - b);
    this.waterfall.draw();
  }

  /** @param {number} direction */
  jump(direction) {
    this.pendingJump = this.isWaiting && !this.matches.length ? direction : 0;
    this.waterfall.choose(nextAmong(this.matches, this.waterfall.current, direction));
  }

  draw() {
    const place = this.matches.indexOf(this.waterfall.current) + 1;
    const total = number(this.matches.length);
    this.node.classList.toggle("active", Boolean(this.input.value || this.matches.length));
    const found = place ? `${number(place)} of ${total}` : `${total} found`;
    this.count.textContent = !this.isWaiting ? found : this.matches.length ? `${found}…` : "Searching…";
  }
}

/**
 * A component with nothing to show: it carries a search to the server and its answer back.
 * @param {HTMLElement} _root
 * @param {{channel: string, text: string, steps: number[]}} data
 * @param {Component} component
 */
export function contentSearch(_root, data, component) {
  const channel = channelOf(data.channel);
  const answer = () => channel.emit("found", data.text, data.steps);
  channel.on("search", "server", (text) =>
    text === data.text ? answer() : component.setStateValue("query", { channel: data.channel, text }),
  );
  answer();
  return () => channel.off("server");
}
