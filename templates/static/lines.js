// Links to a range of lines: #12 or #12-20. Shift-click a second line number to select a range.
// Tab reaches one line number, and the arrow keys reach the others.

const LINE_LINK = ".lines > [id] > a";
const LINE_OFFSET_BY_KEY = { ArrowDown: 1, ArrowUp: -1, j: 1, k: -1 };

let tabStop = null;
let selectedLines = [];

function setTabStop(link) {
  if (!link) return;
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = link;
  link.tabIndex = 0;
}

function parseSelectedRange() {
  const match = location.hash.match(/^#L?(\d+)(?:-L?(\d+))?$/);
  return match && [Number(match[1]), Number(match[2] ?? match[1])].sort((a, b) => a - b);
}

function highlightSelection() {
  const range = parseSelectedRange();
  for (const line of selectedLines) line.classList.remove("selected");
  selectedLines = [];
  for (let number = range?.[0], line; number <= range?.[1] && (line = document.getElementById(number)); number++) {
    line.classList.add("selected");
    selectedLines.push(line);
  }
  for (const link of document.querySelectorAll("[data-preserve-fragment]")) link.hash = range ? location.hash : "";
}

/** Opens the slice of a long file that has the first selected line, unless this page has it. */
function openSelectedSlice() {
  const [number] = parseSelectedRange() ?? [];
  const lineCount = document.querySelector('[aria-label="More lines"]')?.dataset.totalCount;
  if (!(number >= 1 && number <= lineCount) || document.getElementById(number)) return;
  const url = new URL(location);
  url.searchParams.set("line", number);
  location.replace(url);
}

function scrollToSelection() {
  openSelectedSlice();
  highlightSelection();
  setTabStop(selectedLines[0]?.querySelector(LINE_LINK) ?? document.querySelector(LINE_LINK));
  selectedLines[0]?.scrollIntoView({ block: "start" });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest(LINE_LINK);
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  setTabStop(link);
  const number = Number(link.parentElement.id);
  const anchor = (event.shiftKey && parseSelectedRange()?.[0]) || number;
  history.replaceState(null, "", anchor === number ? `#${number}` : `#${Math.min(anchor, number)}-${Math.max(anchor, number)}`);
  highlightSelection();
});

document.addEventListener("keydown", (event) => {
  const { target, key, ctrlKey, metaKey, altKey } = event;
  if (!target.matches(LINE_LINK) || !Object.hasOwn(LINE_OFFSET_BY_KEY, key) || ctrlKey || metaKey || altKey) return;
  event.preventDefault();
  setTabStop(document.getElementById(Number(target.parentElement.id) + LINE_OFFSET_BY_KEY[key])?.querySelector(LINE_LINK));
  tabStop.focus();
});

addEventListener("hashchange", scrollToSelection);
document.body.classList.add("has-line-selection");
scrollToSelection();
