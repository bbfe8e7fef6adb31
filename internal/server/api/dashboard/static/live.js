// Polls the current page, and patches only the DOM nodes that differ.
// The focus, the selection, checked boxes and open <details> elements are preserved.
"use strict";

const toggle = document.getElementById("live");
const pollIntervalMs = 2000;

/** @param {Node} node */
function getKey(node) {
  return node instanceof HTMLElement ? node.dataset.key : undefined;
}

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/** A row that the server no longer lists is kept while this is true. @param {Node} node */
function isRowInUse(node) {
  return node instanceof HTMLTableRowElement && (isSelected(node) || node.matches(":focus-within, :has(:checked)"));
}

/** @param {Element} current @param {Element} fetched */
function copyAttributes(current, fetched) {
  for (const name of new Set([...current.getAttributeNames(), ...fetched.getAttributeNames()])) {
    const value = fetched.getAttribute(name);
    if (name === "open" || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
}

/** @param {Node} current @param {Node} fetched */
function patchNode(current, fetched) {
  if (current.isEqualNode(fetched)) return;
  if (current instanceof Element && fetched instanceof Element) {
    copyAttributes(current, fetched);
    patchChildren(current, fetched);
  } else if (!isSelected(current)) {
    current.nodeValue = fetched.nodeValue;
  }
}

/** Pairs children by their data-key, and the others by tag and order. @param {Element} current @param {Element} fetched */
function patchChildren(current, fetched) {
  const unpaired = new Set(current.childNodes);
  const pairs = [...fetched.childNodes].map((child) => {
    for (const old of unpaired) {
      if (old.nodeName === child.nodeName && getKey(old) === getKey(child) && unpaired.delete(old)) return { child, old };
    }
    return { child, old: null };
  });
  for (const old of unpaired) if (!isRowInUse(old)) old.remove();

  // Moving an element removes its focus, so elements that are already in order are not moved.
  let next = current.firstChild;
  for (const { child, old } of pairs) {
    const isAfterNext = old instanceof Element && next !== null && next.compareDocumentPosition(old) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (old !== null && (old === next || isAfterNext)) next = old.nextSibling;
    else current.insertBefore(old ?? child, next);
    if (old !== null) patchNode(old, child);
  }
}

/** @param {"Live" | "Paused" | "Offline"} state */
function setLiveState(state) {
  if (toggle === null || toggle.dataset.state === state) return;
  toggle.dataset.state = state;
  toggle.textContent = state;
}

function isPaused() {
  return toggle?.dataset.state === "Paused";
}

async function refreshPage() {
  const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(30_000) });
  if (response.redirected || response.status === 401) {
    location.reload();
    return;
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [current, fetched] = [document.querySelector("main"), page.querySelector("main")];
  if (response.status >= 500 || current === null || fetched === null) throw new Error(response.statusText);
  if (isPaused()) return;
  patchNode(current, fetched);
  document.title = page.title;
  setLiveState("Live");
}

async function pollPage() {
  const startTime = performance.now();
  if (!document.hidden && !isPaused()) {
    await refreshPage().catch(() => {
      if (!isPaused()) setLiveState("Offline");
    });
  }
  // A page that is slow to render is polled less often.
  setTimeout(() => void pollPage(), Math.max(pollIntervalMs, Math.min(4 * (performance.now() - startTime), 30_000)));
}

if (toggle !== null) {
  setLiveState("Live");
  toggle.hidden = false;
  toggle.addEventListener("click", () => {
    setLiveState(isPaused() ? "Live" : "Paused");
  });
  setTimeout(() => void pollPage(), pollIntervalMs);
}

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.id !== "select-all") return;
  for (const box of target.form?.querySelectorAll("input") ?? []) if (box.type === "checkbox") box.checked = target.checked;
});
