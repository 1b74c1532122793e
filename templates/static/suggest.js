// Turns the search box into an ARIA combobox that completes the term before the caret.

const input = document.querySelector(".search input[data-suggest-url]");
const list = Object.assign(document.createElement("ul"), {
  id: "suggestions", className: "suggestions", role: "listbox", ariaLabel: "Suggestions", hidden: true, tabIndex: -1,
});
const status = Object.assign(document.createElement("span"), { className: "visually-hidden", ariaLive: "polite" });
let suggestions = [];
let activeIndex = -1;
let pendingRequest = null;

function buildOption({ label, description }, index) {
  const option = Object.assign(document.createElement("li"), { id: `suggestion-${index}`, role: "option" });
  option.append(
    Object.assign(document.createElement("span"), { className: "mono", textContent: label }),
    " ",
    Object.assign(document.createElement("span"), { className: "muted", textContent: description }),
  );
  option.addEventListener("click", () => acceptSuggestion(index));
  return option;
}

function showSuggestions(items) {
  suggestions = items;
  list.replaceChildren(...items.map(buildOption));
  list.hidden = !items.length;
  input.ariaExpanded = String(!list.hidden);
  status.textContent = items.length ? `${items.length} ${items.length === 1 ? "suggestion" : "suggestions"}` : "";
  activateOption(-1);
}

function closeList() {
  pendingRequest?.abort();
  showSuggestions([]);
}

function activateOption(index) {
  activeIndex = index;
  for (const [position, option] of [...list.children].entries()) option.ariaSelected = String(position === index);
  if (index < 0) return input.removeAttribute("aria-activedescendant");
  input.setAttribute("aria-activedescendant", list.children[index].id);
  list.children[index].scrollIntoView({ block: "nearest" });
}

// Fetches the suggestions. Unless the user asked for them with `isExplicit`, only a term in progress has any.
async function updateSuggestions(isExplicit = false) {
  const text = input.value.slice(0, input.selectionEnd);
  if (!isExplicit && /(^|\s)$/.test(text) && text.split('"').length % 2) return closeList();
  pendingRequest?.abort();
  activateOption(-1);
  const { signal } = (pendingRequest = new AbortController());
  const url = new URL(input.dataset.suggestUrl, location.href);
  url.searchParams.set("q", text);
  // The form works without suggestions, so a failed request only closes the list.
  const items = await fetch(url, { signal }).then((response) => (response.ok ? response.json() : [])).catch(() => []);
  if (signal.aborted) return;
  showSuggestions(items);
  if (isExplicit && items.length) activateOption(0);
}

function acceptSuggestion(index) {
  const { completion } = suggestions[index];
  // The rest of the term under the caret is replaced too.
  const rest = input.value.slice(input.selectionEnd).replace(/^[^\s()]*/, "");
  input.value = completion + (completion.endsWith(" ") ? rest.trimStart() : rest);
  input.setSelectionRange(completion.length, completion.length);
  closeList();
  if (/(:|\/|\.\.)$/.test(completion)) updateSuggestions();
}

function handleKey(event) {
  if (event.isComposing) return;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    if (list.hidden) return updateSuggestions(true);
    // The cycle includes -1, which is the text as typed.
    const count = suggestions.length + 1;
    activateOption(((activeIndex + 1 + (event.key === "ArrowDown" ? 1 : -1) + count) % count) - 1);
  } else if ((event.key === "Enter" || (event.key === "Tab" && !event.shiftKey)) && activeIndex >= 0) {
    event.preventDefault();
    acceptSuggestion(activeIndex);
  } else if (event.key === "Escape" && !list.hidden) {
    event.preventDefault();
    closeList();
  } else if (["Enter", "ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) {
    closeList();
  }
}

Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
input.setAttribute("aria-controls", list.id);
input.after(list, status);
input.addEventListener("input", () => updateSuggestions());
input.addEventListener("keydown", handleKey);
input.addEventListener("pointerdown", closeList);
input.addEventListener("blur", closeList);
// Keeps the focus in the input while an option or the scrollbar is pressed.
list.addEventListener("mousedown", (event) => event.preventDefault());
