// Adds syntax highlighting to lines that the server sent as plain text.

const linesByUrl = new Map();
const pendingRequests = [];
let queue = Promise.resolve();

/** Resolves to the HTML of each line, or [] if there is none. Fetches one file at a time, visible files first. */
export function loadHighlightedLines(url, element) {
  if (!linesByUrl.has(url)) {
    linesByUrl.set(url, new Promise((resolve) => pendingRequests.push({ url, element, resolve })));
    queue = queue.then(fetchNextFile);
  }
  return linesByUrl.get(url);
}

function isInView({ element }) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

function fetchNextFile() {
  const [{ url, resolve }] = pendingRequests.splice(Math.max(pendingRequests.findIndex(isInView), 0), 1);
  return fetch(url)
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .catch(() => {
      linesByUrl.delete(url);
      return [];
    })
    .then(resolve);
}

const parser = document.createElement("template");

/** Highlights `cell` and keeps its `<mark>` elements. Does nothing if the text of `html` differs from the cell's. */
export function highlightCell(cell, html) {
  if (!html?.includes("<")) return;
  parser.innerHTML = html;
  if (parser.content.textContent !== cell.textContent) return;
  if (!cell.firstElementChild) {
    cell.replaceChildren(parser.content);
    return;
  }
  const texts = getTextNodes(cell);
  for (const token of parser.content.childNodes) {
    for (let remainingLength = token.textContent.length; remainingLength > 0; ) {
      const text = texts.shift();
      if (text.length > remainingLength) texts.unshift(text.splitText(remainingLength));
      remainingLength -= text.length;
      if (token.className) {
        const span = token.cloneNode();
        text.replaceWith(span);
        span.append(text);
      }
    }
  }
}

function getTextNodes(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

for (const file of document.querySelectorAll("[data-highlight-url]")) {
  loadHighlightedLines(file.dataset.highlightUrl, file).then((lines) => {
    file.querySelectorAll(".line-text").forEach((cell) => highlightCell(cell, lines[cell.parentElement.id - 1]));
  });
}
