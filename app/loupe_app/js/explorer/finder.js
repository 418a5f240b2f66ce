// Find in a run. Names, models and errors are searched here at once; the server adds the steps whose content matches.

import { channelOf } from "./channel.js";
import { element, iconButton, withAttributes } from "./dom.js";
import { number } from "./format.js";
import { nextAmong } from "./list.js";

const TYPING_PAUSE_MS = 350;

export class Finder {
  matches = [];
  marked = new Set();

  constructor(waterfall, searchesContent) {
    this.searchesContent = searchesContent;
    const placeholder = searchesContent ? "Find in run" : "Find a name or error";
    const { channel, outline } = (this.waterfall = waterfall);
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

    const rowsOf = (steps) => steps.map((idx) => outline.rowOf[idx]);
    channel.on("found", "list", (text, steps) => {
      if (text !== this.input.value) return;
      this.isWaiting = false;
      this.mark([...this.matches, ...rowsOf(steps)]);
    });
    channel.on("mark", "list", (steps) => {
      this.search("");
      this.mark(steps.length > 1 ? rowsOf(steps) : []);
    });
  }

  search(text) {
    const { channel, outline, rows } = this.waterfall;
    const wanted = text.toLowerCase();
    const holds = (row) =>
      [rows.label, rows.model, rows.error].some((column) => column[row]?.toLowerCase().includes(wanted));
    this.input.value = channel.memory.query = text;
    this.isWaiting = Boolean(text) && this.searchesContent;
    this.mark(text ? outline.where(holds) : []);
    clearTimeout(this.timer);
    if (this.isWaiting) this.timer = setTimeout(() => channel.emit("search", text), TYPING_PAUSE_MS);
  }

  mark(rows) {
    this.marked = new Set(rows);
    this.matches = [...this.marked].sort((a, b) => a - b);
    this.waterfall.draw();
  }

  jump(direction) {
    if (this.matches.length) this.waterfall.choose(nextAmong(this.matches, this.waterfall.current, direction));
  }

  draw() {
    const place = this.matches.indexOf(this.waterfall.current) + 1;
    const total = number(this.matches.length);
    this.node.classList.toggle("active", Boolean(this.input.value || this.matches.length));
    this.count.textContent = `${place ? `${number(place)} of ${total}` : `${total} found`}${this.isWaiting ? "…" : ""}`;
  }
}

// A component with nothing to show: it carries a search to the server and its answer back.
export function contentSearch(root, data, component) {
  const channel = channelOf(data.channel);
  const answer = () => channel.emit("found", data.text, data.steps);
  channel.on("search", "server", (text) =>
    text === data.text ? answer() : component.setStateValue("query", { channel: data.channel, text }),
  );
  answer();
  return () => channel.off("server");
}
