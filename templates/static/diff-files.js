// Loads deferred files, collapsed lines and syntax highlighting on demand.

import { highlightCell, loadHighlightedLines } from "./highlight.js";

export const diff = document.querySelector(".diff");

const pendingTasks = new WeakMap();
const highlightedCells = new WeakSet();

const viewportObserver = new IntersectionObserver(
  (entries) => {
    for (const { target: file, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      viewportObserver.unobserve(file);
      if (file.dataset.state === "deferred") loadFile(file);
      else highlightFile(file);
    }
  },
  { rootMargin: "800px 0px" },
);
diff?.querySelectorAll(".diff-file").forEach((file) => viewportObserver.observe(file));

/** Resolves to the response as a fragment, or to null after displaying the error in `container`. */
async function fetchHtml(url, container) {
  container.setAttribute("aria-busy", "true");
  container.querySelector(".diff-error")?.remove();
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`status ${response.status}`);
    const template = document.createElement("template");
    template.innerHTML = await response.text();
    return template.content;
  } catch (error) {
    const failure = document.createElement("span");
    failure.className = "diff-error";
    failure.setAttribute("role", "alert");
    failure.textContent = `Could not load this (${error.message}). Try again.`;
    container.append(failure);
    return null;
  } finally {
    container.removeAttribute("aria-busy");
  }
}

/** Runs `task` unless it is already running for `element`. */
function runDeduplicated(element, task) {
  if (!pendingTasks.has(element)) pendingTasks.set(element, task().finally(() => pendingTasks.delete(element)));
  return pendingTasks.get(element);
}

/** Loads a file that was sent without its lines. A large file is loaded only if `requested`. */
export async function loadFile(file, requested = false) {
  const link = file.querySelector("[data-load]");
  if (!link) return;
  await runDeduplicated(file, async () => {
    const url = new URL(diff.dataset.hunks, location);
    url.searchParams.set("file", file.id.slice(1));
    if (!requested) url.searchParams.set("skip_large", "1");
    const loaded = (await fetchHtml(url, link.parentElement))?.firstElementChild;
    if (!loaded) return;
    Object.assign(file.dataset, loaded.dataset);
    file.querySelector(".diff-body").replaceWith(loaded.querySelector(".diff-body"));
    for (const counts of diff.querySelectorAll(`#${file.id} .diff-counts, [href="#${file.id}"] ~ .diff-counts`)) {
      counts.innerHTML = loaded.querySelector(".diff-counts").innerHTML;
    }
    viewportObserver.observe(file); // Highlights it if it is still near the viewport.
  });
}

/** Expands `part` of the collapsed lines in `gap`: "start", "end" or "all". */
export function expandGap(gap, part) {
  return runDeduplicated(gap, async () => {
    const file = gap.closest(".diff-file");
    const url = new URL(file.dataset.lines, location);
    const { old, new: first, length } = gap.dataset;
    url.search = new URLSearchParams({ file: file.id.slice(1), old, new: first, length, part, view: diff.dataset.view });
    const rows = await fetchHtml(url, gap.querySelector("div"));
    if (!rows) return;
    const nextGap = [...rows.querySelectorAll(".gap")].at(-1);
    const hadFocus = gap.contains(document.activeElement);
    // The heading names the function of the line below, which has not changed.
    if (nextGap && part === "start") nextGap.querySelector("span").replaceWith(gap.querySelector("span"));
    gap.replaceWith(rows);
    if (hadFocus) nextGap?.querySelector(`[data-show="${part}"], [data-show="all"]`).focus({ preventScroll: true });
    highlightFile(file);
  });
}

export async function expandAllGaps(file) {
  await loadFile(file, true);
  for (const gap of file.querySelectorAll(".gap")) await expandGap(gap, "all");
}

function highlightFile(file) {
  highlightSide(file.dataset.newHighlightUrl, file.querySelectorAll("td.code:not(.del)"), "R");
  highlightSide(file.dataset.oldHighlightUrl, file.querySelectorAll("td.code.del"), "L");
}

async function highlightSide(url, cells, sideCode) {
  if (!url || !cells.length) return;
  const lines = await loadHighlightedLines(url, cells[0].closest(".diff-file"));
  for (const cell of lines.length ? cells : []) {
    if (highlightedCells.has(cell)) continue;
    highlightedCells.add(cell);
    highlightCell(cell, lines[cell.parentElement.querySelector(`[id*="${sideCode}"]`).textContent - 1]);
  }
}
