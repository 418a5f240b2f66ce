// The lists and panels fill the rest of the window. How much is left depends on the notes and errors above them.

/**
 * Keep the CSS variable `--above` of `root` at its distance from the top of the page. Returns a function that stops.
 * @param {HTMLElement} root
 */
export function trackSpaceAbove(root) {
  const page = document.querySelector('[data-testid="stMainBlockContainer"]') ?? document.body;
  const measure = () => {
    const scrolled = document.querySelector('[data-testid="stMain"]')?.scrollTop ?? 0;
    root.style.setProperty("--above", `${Math.round(root.getBoundingClientRect().top + scrolled)}px`);
  };
  const observer = new ResizeObserver(() => requestAnimationFrame(measure));
  observer.observe(page);
  measure();
  return () => observer.disconnect();
}
