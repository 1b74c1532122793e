// The cursor: the current line or file. Anchors and keys move it, and a new comment is inserted below it.

import { diff, expandGap, loadFile } from "./diff-files.js";

const ANCHOR = /^F(\d+)(?:([LR])(\d+))?$/;
// Gerrit's anchor for a line of one file. A letter selects the old side.
const GERRIT_ANCHOR = /^#([ab]?)(\d+)$/;

/** A line number cell, or a file section. */
export let cursor = null;

/** Moves the cursor and the focus to `target`. The focus stays in a text field. */
export function setCursor(target, { scroll = null } = {}) {
  cursor?.classList.remove("current");
  cursor = target;
  target.classList.add("current");
  if (target.matches(".num")) setTabStop(target);
  else target.tabIndex = -1;
  if (!document.activeElement.matches("textarea")) target.focus({ preventScroll: true });
  if (scroll) target.scrollIntoView({ block: scroll });
}

/** Makes `cell` the only line number of its file that Tab reaches. The arrow keys reach the others. */
export function setTabStop(cell) {
  const previousCell = cell.closest("table").querySelector(".num[tabindex]");
  cell.tabIndex = 0;
  if (previousCell !== cell) previousCell?.removeAttribute("tabindex");
}

/** Returns the URL's anchor. Gerrit's form is converted if the URL's path names a file of the diff. */
function getAnchor() {
  const [, oldSideCode, line] = GERRIT_ANCHOR.exec(location.hash) ?? [];
  const isNamed = ({ dataset }) => decodeURIComponent(location.pathname).endsWith(`/${dataset.path}`);
  const file = line && [...diff.querySelectorAll(".diff-file")].find(isNamed);
  return file ? `${file.id}${oldSideCode ? "L" : "R"}${Number(line)}` : location.hash.slice(1);
}

export function setCollapsed(file, isCollapsed) {
  file.classList.toggle("collapsed", isCollapsed);
  file.querySelector(".diff-toggle").setAttribute("aria-expanded", !isCollapsed);
}

/** Moves the cursor to the URL's anchor, even if that is on another page, not yet loaded or collapsed. */
export async function followAnchor() {
  const [id, index, sideCode, line] = ANCHOR.exec(getAnchor()) ?? [];
  if (!id) return;
  const file = document.getElementById(`F${index}`);
  if (!file) {
    navigateToFile(Number(index));
    return;
  }
  setCollapsed(file, false);
  if (sideCode) {
    await loadFile(file, true);
    const gap = findGap(file, sideCode === "L" ? "old" : "new", Number(line));
    if (gap) await expandGap(gap, "all");
  }
  const cell = sideCode && document.getElementById(id);
  setCursor(cell || file, { scroll: cell ? "center" : "start" });
}

function navigateToFile(index) {
  if (index >= Number(diff.dataset.files)) return;
  const url = new URL(location);
  url.searchParams.delete("file");
  url.searchParams.delete("context");
  url.searchParams.set("page", Math.floor(index / diff.dataset.pageSize) + 1);
  location.replace(url);
}

function findGap(file, side, line) {
  return [...file.querySelectorAll(".gap")].find(({ dataset }) => {
    const offset = line - dataset[side];
    return offset >= 0 && offset < (dataset.length || Infinity);
  });
}

/** Dispatches `diff:comment` with the location of `target`, for the page that embeds the diff. */
export function dispatchCommentEvent(target) {
  if (!("commentable" in diff.dataset)) return;
  const file = target.closest(".diff-file");
  const [, , sideCode, line] = ANCHOR.exec(target.id);
  const side = sideCode === "L" ? "old" : "new";
  setCollapsed(file, false);
  const detail = {
    path: file.dataset.path,
    side,
    line: Number(line ?? 0),
    commit: diff.dataset[side],
    slot: sideCode ? ensureCommentSlot(target.parentElement, side) : file.querySelector(".diff-slot"),
  };
  detail.slot.dispatchEvent(new CustomEvent("diff:comment", { bubbles: true, detail }));
}

function ensureCommentSlot(row, side) {
  if (!row.nextElementSibling?.matches(".line-notes")) {
    row.after(diff.querySelector("template.empty-notes").content.querySelector("tr").cloneNode(true));
  }
  return row.nextElementSibling.querySelector(`.diff-slot[data-side="${side}"]`);
}
