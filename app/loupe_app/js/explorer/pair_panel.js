// The chosen pair of a diff, word by word.

import { channelOf, followSelection } from "./channel.js";
import { CHANGE_MARKS } from "./diff_list.js";
import { classes, element, fold, kindBadge, link, withAttributes } from "./dom.js";
import { card } from "./values.js";

/** @type {Record<string, "del" | "ins">} */
const PIECE_TAGS = { removed: "del", added: "ins" };

/**
 * @param {HTMLElement} root
 * @param {PairData} pair
 * @param {Component} component
 */
export function pairPanel(root, pair, component) {
  const title = withAttributes(element("h2", "", pair.label), { title: pair.label });
  const pill = element("span", `pill ${pair.change}`, `${CHANGE_MARKS[pair.change]} ${pair.verdict}`);
  const key =
    pair.change === "changed" &&
    element("p", "muted key", element("del", "", "only in A"), element("ins", "", "only in B"));
  const empty = !pair.facets.length && element("p", "note empty", "No content was recorded for this step.");
  const stack = element(
    "div",
    "stack",
    pair.sides.length > 0 && figures(pair),
    key,
    pair.facets.map((one) => facet(one, pair.change)),
    empty,
  );
  const body = withAttributes(element("div", "body", stack), {
    tabindex: 0,
    role: "region",
    "aria-label": "Pair details",
  });
  root.append(
    element("div", "toolbar", pair.kind && kindBadge(pair.kind), title, element("span", "spacer"), pill),
    body,
  );
  return followSelection(root, channelOf(pair.channel), component, pair.row);
}

/** @param {PairData} pair */
function figures({ columns, sides }) {
  /** @param {PairSide} side */
  const line = ({ name, to, cells }) =>
    element(
      "tr",
      "",
      element("th", "", link(to, "", name)),
      cells.map((text) => element("td", "", text)),
    );
  return element(
    "table",
    "figures",
    element(
      "tr",
      "",
      element("td"),
      columns.map((name) => element("th", "", name)),
    ),
    sides.map(line),
  );
}

/**
 * @param {Facet} facet
 * @param {Change} change
 */
function facet({ title, differs, pieces }, change) {
  const isCode = /^[{[]\n/.test(pieces[0][1]);
  /** @param {[string, string]} piece */
  const piece = ([how, text]) => element(PIECE_TAGS[how] ?? "span", how, text);
  const words = () => element("div", classes("text words", isCode && "code"), pieces.map(piece));
  if (change === "changed" && !differs) return fold("extra", `${title}: the same`, words);
  return card("", title, null, words());
}
