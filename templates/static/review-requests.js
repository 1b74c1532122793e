// Submits the forms of a change's page, and displays in a form why its request was rejected.

export const reviewForm = document.querySelector("#review > form");

/** Requests are serialized, so that each one carries the draft version that the previous one returned. */
let queue = Promise.resolve();
export let pendingRequestCount = 0;

export const waitForRequests = () => queue;
export const getFields = (form) => new URLSearchParams(new FormData(form));

export function showStatus(form, text, isError = false) {
  const output = form.querySelector("output");
  output.textContent = text;
  output.classList.toggle("error", isError);
}

/** Sets the named controls of `form`. A checkbox is checked if its value is truthy. */
export function setFields(form, values) {
  for (const [name, value] of Object.entries(values)) {
    const control = form.elements[name];
    if (control?.type === "checkbox") control.checked = Boolean(value);
    else if (control) control.value = value;
  }
}

/** Posts the fields that `form` has when the request starts, plus `extraFields`. Resolves to null on failure. */
export function submitForm(form, url, extraFields = {}) {
  pendingRequestCount++;
  queue = queue.then(async () => {
    try {
      let result = await postForm(form, url, extraFields);
      if (result.session?.user === reviewForm.dataset.user) {
        setCsrfToken(result.session.csrf_token);
        result = await postForm(form, url, extraFields);
      }
      setFields(form, result.updates ?? {});
      form.querySelector(".conflict")?.remove();
      if (!result.problem) return result;
      showRequestError(form, result);
    } catch {
      showStatus(form, "Not saved: the server cannot be reached.", true);
    } finally {
      pendingRequestCount--;
    }
    return null;
  });
  return queue;
}

async function postForm(form, url, extraFields) {
  const body = getFields(form);
  for (const [name, value] of Object.entries(extraFields)) body.set(name, value);
  const response = await fetch(url, { method: "POST", body, headers: { Accept: "application/json" } });
  const result = await response.json().catch(() => ({ problem: `The server returned status ${response.status}.` }));
  return { ...result, status: response.status };
}

function setCsrfToken(token) {
  for (const root of [document, document.getElementById("new-draft").content]) {
    for (const input of root.querySelectorAll("[name=csrf_token]")) input.value = token;
  }
}

function showRequestError(form, { problem, prompt, session, status }) {
  const { user, signIn } = reviewForm.dataset;
  const isOtherUser = session && session.user !== user;
  showStatus(form, isOtherUser ? `Not saved: you are now signed in as ${session.user}, not ${user}.` : problem, true);
  if (prompt) form.insertAdjacentHTML("beforeend", prompt);
  if (status === 401) {
    const link = Object.assign(document.createElement("a"), { href: signIn, target: "_blank" });
    link.textContent = "Sign in, in a new tab";
    form.querySelector("output").append(" Your input is kept. ", link);
  }
}
