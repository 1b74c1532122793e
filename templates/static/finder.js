// Searches for files as the user types. The arrow keys move the focus through the results.

const DEBOUNCE_MILLISECONDS = 80;
const input = document.querySelector("#finder input");
let debounceTimer, abortController;

async function searchFiles() {
  abortController?.abort();
  abortController = new AbortController();
  const url = `?${new URLSearchParams({ q: input.value })}`;
  const page = await fetch(url, { signal: abortController.signal })
    .then((response) => (response.ok ? response.text() : null))
    .catch(() => null);
  if (page === null) return;
  document.getElementById("finder-results").replaceWith(new DOMParser().parseFromString(page, "text/html").getElementById("finder-results"));
  history.replaceState(null, "", url);
}

input.addEventListener("input", () => {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(searchFiles, DEBOUNCE_MILLISECONDS);
});

document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const focusTargets = [input, ...document.querySelectorAll("#finder-results a")];
  const index = focusTargets.indexOf(document.activeElement);
  if (!step || index < 0) return;
  event.preventDefault();
  focusTargets[index + step]?.focus();
});
