// The entry point. Every part is this one module under its own name; its data is JSON in UTF-8.

import { diffList } from "./diff_list.js";
import { element } from "./dom.js";
import { contentSearch } from "./finder.js";
import { trackSpaceAbove } from "./layout.js";
import { pairPanel } from "./pair_panel.js";
import { stepPanel } from "./step_panel.js";
import { contextChart, diffTitle, diffTotals, findings, runFailure, runLinks, runTitle, runTotals } from "./summary.js";
import { waterfall } from "./waterfall.js";

/** @type {Record<string, (root: HTMLElement, data: any, component: Component) => (() => void) | void>} */
const PARTS = {
  run_title: runTitle,
  run_totals: runTotals,
  run_failure: runFailure,
  run_links: runLinks,
  findings,
  context_chart: contextChart,
  waterfall,
  step_panel: stepPanel,
  content_search: contentSearch,
  diff_title: diffTitle,
  diff_totals: diffTotals,
  diff_list: diffList,
  pair_panel: pairPanel,
};

const FILL_THE_WINDOW = ["waterfall", "step_panel", "diff_list", "pair_panel"];

/** @type {WeakMap<ShadowRoot, {json: string, root: HTMLElement, stop: () => void}>} */
const drawn = new WeakMap();

/**
 * Streamlit calls this again when the theme changes or the page reruns. Drawing the same data again would drop focus.
 * @param {Component<Uint8Array>} component
 */
export default function (component) {
  const { parentElement, name } = component;
  const json = new TextDecoder().decode(component.data);
  const before = drawn.get(parentElement);
  if (before?.json !== json || !before.root.isConnected) {
    const focused = before?.root.contains(parentElement.activeElement) && parentElement.activeElement;
    before?.stop();
    before?.root.remove();
    const root = parentElement.appendChild(element("div", `part ${name}`));
    const stopTracking = FILL_THE_WINDOW.includes(name) ? trackSpaceAbove(root) : undefined;
    const stopPart = PARTS[name](root, JSON.parse(json), component);
    const stop = () => {
      stopTracking?.();
      stopPart?.();
    };
    drawn.set(parentElement, { json, root, stop });
    // A run that is still growing is drawn again while it is being read.
    const successor = focused && root.querySelector(focused.matches("input") ? "input" : "[tabindex]");
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  }
  return () => {
    const last = drawn.get(parentElement);
    drawn.delete(parentElement);
    last?.root.remove();
    last?.stop();
  };
}
