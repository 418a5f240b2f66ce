// Buttons, links, folds and icons.

import { element } from "../elements.js";
import { anchor } from "../links.js";

export { element };

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number | boolean | null | undefined>} attributes
 */
export function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) node.setAttribute(name, String(value));
  }
  return node;
}

/**
 * @param {Element} node
 * @param {boolean | undefined} isPressed
 */
export function setPressed(node, isPressed) {
  node.setAttribute("aria-pressed", String(Boolean(isPressed)));
}

/**
 * The event's target, or its nearest ancestor, that matches `selector`.
 * @param {Event} event
 * @param {string} selector
 */
export const closest = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

/** @param {...(string | number | false | null | undefined)} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/**
 * @param {string} className
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {...Child} children
 */
export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

/**
 * @param {string} name
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {...Child} children
 */
export function iconButton(name, label, onclick, ...children) {
  const node = button("control", onclick, icon(name), ...children);
  return withAttributes(node, { title: label, "aria-label": label });
}

/**
 * @param {string} href
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function link(href, className, ...children) {
  const node = Object.assign(anchor("", href), { className });
  node.append(...children);
  return node;
}

/**
 * The content is built when the fold is first opened: a long history costs nothing until it is read.
 * @param {string} className
 * @param {Child} summary
 * @param {() => Child} build
 * @param {boolean} [open]
 */
export function fold(className, summary, build, open = false) {
  const node = element("details", className, element("summary", "", icon("right"), summary));
  const fill = () => node.open && node.children.length === 1 && node.append(element("div", "folded", build()));
  Object.assign(node, { open, ontoggle: fill });
  fill();
  return node;
}

/** @type {Record<string, string>} */
const ICONS = {
  llm: "M8 1.8 9.7 6.3 14.2 8 9.7 9.7 8 14.2 6.3 9.7 1.8 8 6.3 6.3Z",
  tool: "M10.6 2.1a3.6 3.6 0 0 0-3.7 4.8L2.3 11.5a1.5 1.5 0 0 0 2.2 2.2l4.6-4.6a3.6 3.6 0 0 0 4.8-3.7L11.6 7.4 8.6 4.4Z",
  agent: "M3 5.5h10v7.5H3ZM8 5.5V2.5M6 8.5v1.5M10 8.5v1.5",
  retrieval: "M3 4c0-2.4 10-2.4 10 0S3 6.4 3 4v8c0 2.4 10 2.4 10 0V4M3 8c0 2.4 10 2.4 10 0",
  other: "M8 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6Z",
  error: "M8 2.2 14.5 13.5h-13ZM8 6.5v3.2M8 11.6v.1",
  right: "M6 4l4 4-4 4",
  down: "M4 6l4 4 4-4",
  up: "M4 10l4-4 4 4",
  expand: "M5 5.5l3-3 3 3M5 10.5l3 3 3-3",
  collapse: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3",
  path: "M2 3.5h4.5V8H10v4.5h4",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2 4v8M14 4v8M4.5 8h7M6 6.5 4.5 8 6 9.5M10 6.5 11.5 8 10 9.5",
  keys: "M1.5 4h13v8h-13ZM4.5 6.8h.1M8 6.8h.1M11.5 6.8h.1M5.5 9.6h5",
  slowest: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2ZM8 4.8V8l2.2 1.4",
  expensive: "M8 1.5v13M11 4.5C9 2.7 5 3.3 5 5.7c0 3 6 1.6 6 4.6 0 2.4-4 3-6.2 1.2",
  serial: "M1.5 4h4M6 8h4M10.5 12h4",
  repeated: "M13 8a5 5 0 1 1-1.7-3.8M12 1.8v3H9",
};

/** @param {string} name */
export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.append(withAttributes(path, { d: ICONS[name] }));
  return withAttributes(svg, { viewBox: "0 0 16 16", class: "icon", "aria-hidden": "true" });
}

/** @type {Record<string, string>} */
export const KINDS = { agent: "Agent", llm: "Model call", tool: "Tool call", retrieval: "Retrieval", other: "Other" };

/** @param {string} kind */
export function kindBadge(kind) {
  return withAttributes(element("span", `badge kind-${kind}`, icon(kind)), { title: KINDS[kind] });
}
