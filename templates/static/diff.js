// Binds the diff's controls. Without this script, each is a plain link or is absent.

import { cursor, dispatchCommentEvent, followAnchor, setCollapsed, setCursor } from "./diff-cursor.js";
import { diff, expandAllGaps, expandGap, loadFile } from "./diff-files.js";
import { handleKeydown } from "./diff-keys.js";

const YEAR_IN_SECONDS = 365 * 24 * 60 * 60;

function handleClick(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const control = event.target.closest("a, button, .num[id]");
  if (!control || control.closest(".diff-slot")) return;
  const file = control.closest(".diff-file");
  if (control.matches("[data-set-view]")) {
    document.cookie = `diff_view=${control.dataset.setView}; path=/; max-age=${YEAR_IN_SECONDS}; samesite=lax`;
    if (cursor) control.hash = cursor.id;
    return;
  }
  if (control.matches("[data-show]")) expandGap(control.closest(".gap"), control.dataset.show);
  else if (control.matches("[data-load]")) loadFile(file, true);
  else if (control.matches("[data-full-file]")) expandAllGaps(file);
  else if (control.matches(".diff-toggle")) toggleCollapsed(file);
  else if (control.matches(".diff-comment-file")) dispatchCommentEvent(file);
  else if (control.matches(".diff-comment-line")) dispatchCommentEvent(control.parentElement);
  else if (control.matches(".num")) {
    history.replaceState(null, "", `#${control.id}`);
    setCursor(control);
  } else return;
  event.preventDefault();
}

function toggleCollapsed(file) {
  setCollapsed(file, !file.matches(".collapsed"));
  // The header is sticky, so the start of a long file can be far above the viewport.
  if (file.getBoundingClientRect().top < 0) file.scrollIntoView();
}

/** Adds one comment button that follows the pointer, instead of one per line. */
function addCommentButton() {
  const button = document.createElement("button");
  button.className = "diff-comment-line";
  button.type = "button";
  button.tabIndex = -1;
  button.setAttribute("aria-label", "Comment on this line");
  diff.addEventListener("pointerover", ({ target }) => {
    let cell = target.closest("td.num, td.code");
    while (cell && !cell.id && !cell.matches(".blank")) cell = cell.previousElementSibling;
    if (cell?.id && button.parentElement !== cell) cell.append(button);
  });
}

/** In the split view, restricts a text selection to the side on which it started. */
function limitSelection({ target }) {
  const cell = target.closest("td.code");
  if (cell) diff.dataset.selecting = cell.cellIndex === 1 ? "old" : "new";
}

if (diff) {
  diff.addEventListener("click", handleClick);
  diff.addEventListener("pointerdown", limitSelection);
  document.addEventListener("keydown", handleKeydown);
  addEventListener("hashchange", followAnchor);
  if ("commentable" in diff.dataset) addCommentButton();
  followAnchor();
}
