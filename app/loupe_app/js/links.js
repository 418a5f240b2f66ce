// Links that stay inside the app: Streamlit redraws on popstate, which is much quicker than loading the page again.

const SHOWN_AT_THE_TOP = ["page", "cause", "baseline", "candidate", "replay"];

/** @param {string} href */
export function follow(href) {
  const target = new URL(href, location.href);
  /** @param {string} name */
  const changes = (name) => target.searchParams.get(name) !== new URLSearchParams(location.search).get(name);
  const leaves = target.pathname !== location.pathname || SHOWN_AT_THE_TOP.some(changes);
  history.pushState({}, "", target);
  dispatchEvent(new PopStateEvent("popstate"));
  if (leaves) document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
}

/**
 * @param {string} text
 * @param {string} href
 */
export function anchor(text, href) {
  const link = document.createElement("a");
  link.textContent = text;
  link.href = href;
  link.onclick = (event) => {
    event.stopPropagation();
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    follow(href);
  };
  return link;
}
