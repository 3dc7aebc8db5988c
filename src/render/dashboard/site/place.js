// The reader's place in a page. It is kept with the browser's history entry, so Back returns to it and a shared address does not.

/** @typedef {{scroll: number, focus: number}} Place */

/** A redraw makes new elements, so the focused one is known by its position among these. */
function focusable() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main :is(a, button, select, [tabindex])")]);
}

/** @param {Element | null} focused @returns {Place} */
function currentPlace(focused = document.activeElement) {
  return { scroll: scrollY, focus: focusable().indexOf(/** @type {HTMLElement} */ (focused)) };
}

/** @param {Event} event */
function savePlace({ target }) {
  if (document.querySelector("main[aria-busy=true]")) return;
  // Safari does not focus a link that is clicked.
  const clicked = target instanceof Element ? target.closest("a") : null;
  history.replaceState(currentPlace(clicked ?? document.activeElement), "");
}

/** @param {Place} place */
function goToPlace({ scroll, focus }) {
  focusable()[focus]?.focus({ preventScroll: true });
  scrollTo(0, scroll);
}

// The browser would scroll before the page is drawn.
history.scrollRestoration = "manual";
for (const event of ["click", "change", "scrollend"]) addEventListener(event, savePlace, { capture: true });
