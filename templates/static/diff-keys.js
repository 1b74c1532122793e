// Gerrit's keyboard shortcuts for navigating a diff.

import { cursor, dispatchCommentEvent, setCursor, setTabStop } from "./diff-cursor.js";
import { diff, expandAllGaps } from "./diff-files.js";

const OPEN_FILE = ".diff-file:not(.collapsed)";
const LINES = `${OPEN_FILE} tr:not(.gap, .line-notes):has(> .num)`;
const CHANGES = `${OPEN_FILE} tr.edit, .diff-file:has([data-load])`;
// The page's threads, also those outside the diff, and the other notes of the diff.
const COMMENTS = ".thread, .diff-slot:not(:empty, :has(.thread))";

/** Returns the nearest of `elements` in `direction`, from `from` or, if that is off screen, the viewport edge. */
function findAdjacentElement(elements, direction, from = cursor?.closest("tr") ?? cursor) {
  const ordered = direction > 0 ? elements : elements.toReversed();
  const bounds = from?.getBoundingClientRect();
  if (!bounds || bounds.bottom < 0 || bounds.top > innerHeight) {
    const getTop = (element) => element.getBoundingClientRect().top;
    return ordered.find((element) => (direction > 0 ? getTop(element) >= 0 : getTop(element) < innerHeight));
  }
  const positionMask = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  return ordered.find((element) => from.compareDocumentPosition(element) & positionMask);
}

function moveCursor(elements, direction, scroll) {
  const target = findAdjacentElement(elements, direction);
  if (!target) return;
  const numbers = target.matches("tr") ? [...target.querySelectorAll(".num[id]")] : [target];
  const keepLeft = diff.dataset.view === "split" && cursor?.id.includes("L");
  setCursor(numbers.at(keepLeft ? 0 : -1), { scroll: target.matches("tr") ? scroll : "start" });
}

function switchSide(sideCode) {
  const cell = cursor?.closest("tr")?.querySelector(`.num[id*="${sideCode}"]`);
  if (cell) setCursor(cell);
}

const queryAll = (selector) => [...diff.querySelectorAll(selector)];

function getChangeStarts() {
  return queryAll(CHANGES).filter((element) => {
    let previousRow = element.previousElementSibling;
    if (previousRow?.matches(".line-notes")) previousRow = previousRow.previousElementSibling;
    return !previousRow?.matches("tr.edit");
  });
}

/** Moves the focus to `comment`, and the cursor to its line or file. */
export function focusComment(comment) {
  const numbers = comment.closest(".line-notes")?.previousElementSibling.querySelectorAll(".num[id]");
  const isOldSide = comment.closest(".diff-slot")?.dataset.side === "old";
  const target = numbers ? [...numbers].at(isOldSide ? 0 : -1) : comment.closest(".diff-file");
  if (target) setCursor(target);
  comment.tabIndex = -1;
  comment.focus({ preventScroll: true });
}

export function moveToComment(direction) {
  const comments = [...document.querySelectorAll(COMMENTS)].filter((comment) => comment.checkVisibility());
  const comment = findAdjacentElement(comments, direction, document.activeElement.closest(COMMENTS) ?? undefined);
  if (!comment) return;
  focusComment(comment);
  comment.scrollIntoView({ block: comment.offsetHeight < innerHeight / 2 ? "center" : "start" });
}

const getCurrentFile = () => cursor?.closest(".diff-file") ?? findAdjacentElement(queryAll(".diff-file"), 1);

const ACTIONS = {
  j: () => moveCursor(queryAll(LINES), 1, "nearest"),
  k: () => moveCursor(queryAll(LINES), -1, "nearest"),
  n: () => moveCursor(getChangeStarts(), 1, "center"),
  p: () => moveCursor(getChangeStarts(), -1, "center"),
  N: () => moveToComment(1),
  P: () => moveToComment(-1),
  "]": () => moveCursor(queryAll(".diff-file"), 1),
  "[": () => moveCursor(queryAll(".diff-file"), -1),
  h: () => switchSide("L"),
  l: () => switchSide("R"),
  c: () => getCurrentFile() && dispatchCommentEvent(cursor ?? getCurrentFile()),
  x: () => getCurrentFile() && expandAllGaps(getCurrentFile()),
  m: () => diff.querySelector("[data-set-view]:not([aria-current])")?.click(),
};

const LINE_NUMBER_ACTIONS = {
  ...ACTIONS,
  ArrowDown: ACTIONS.j,
  ArrowUp: ACTIONS.k,
  ArrowLeft: ACTIONS.h,
  ArrowRight: ACTIONS.l,
  Enter: () => cursor.click(),
};

// A file's tab stop is set on entry, because its lines may be loaded at any time.
diff?.addEventListener("focusin", ({ target }) => {
  if (target.matches(".num[id]") && target !== cursor) setCursor(target);
  const firstCell = target.matches(".diff-body:not(:has(.num[tabindex]))") && target.querySelector(".num[id]");
  if (firstCell) setTabStop(firstCell);
});

export function handleKeydown(event) {
  const actions = event.target.matches(".num[id]") ? LINE_NUMBER_ACTIONS : ACTIONS;
  const isTyping = event.target.closest("input, textarea, select, dialog, [contenteditable]");
  // Many keyboard layouts need AltGr for the brackets, and Windows reports it as Ctrl+Alt.
  const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isTyping || hasModifier || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}
