// Progressive enhancements for every page.

const POLL_MILLISECONDS = 1000;

// Gerrit's older links keep their path in the fragment, which never reaches the server.
if (/^#\/(c|q|admin|dashboard)\//.test(location.hash)) {
  location.replace(document.querySelector(".brand").pathname + location.hash.slice(2));
}

// A fragment never reaches the server, so signing in would lose it. A link passes it to the sign-in page, as the
// redirect of a private site does, and that page adds it to its return URL.
for (const link of document.querySelectorAll('a[href*="/-/sign-in?"][rel="nofollow"]')) {
  for (const type of ["pointerdown", "click"]) link.addEventListener(type, () => (link.hash = location.hash));
}
if (location.hash) {
  const addFragment = (url) => (url.includes("#") ? url : url + location.hash);
  const nextField = document.querySelector('.sign-in input[name="next"]');
  const providerLink = document.querySelector(".sign-in a.provider");
  if (nextField) nextField.value = addFragment(nextField.value);
  if (providerLink) {
    const parameters = new URLSearchParams(providerLink.search);
    parameters.set("next", addFragment(parameters.get("next")));
    providerLink.search = parameters;
  }
}

export function isTyping(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select");
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || isTyping(event)) return;
  event.preventDefault();
  document.querySelector(".search input").focus();
  document.querySelector(".search input").select();
});

// The Clipboard API is available only on HTTPS and on loopback.
for (const block of navigator.clipboard ? document.querySelectorAll("pre.command") : []) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(block.querySelector("code").textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  block.append(button);
}

// Polls a sync's progress, and reloads the page when the sync ends.
async function pollProgress(liveRegion) {
  const response = await fetch(location.href).catch(() => null);
  if (response) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const updatedRegion = page.querySelector("[data-live]");
    if (!updatedRegion || updatedRegion.tagName !== liveRegion.tagName) return location.reload();
    if (updatedRegion.textContent !== liveRegion.dataset.text) {
      liveRegion.replaceChildren(...updatedRegion.cloneNode(true).childNodes);
    }
    liveRegion.dataset.text = updatedRegion.textContent;
  }
  setTimeout(pollProgress, POLL_MILLISECONDS, liveRegion);
}

const liveRegion = document.querySelector("[data-live]");
if (liveRegion) setTimeout(pollProgress, POLL_MILLISECONDS, liveRegion);
