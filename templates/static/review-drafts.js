// Autosaves drafts, opens new draft forms on request, and publishes the drafts together.
import { cursor } from "./diff-cursor.js";
import {
  pendingRequestCount,
  reviewForm,
  setFields,
  showStatus,
  submitForm,
  waitForRequests,
} from "./review-requests.js";
import { clearStoredInput, loadUnsavedDrafts, persistChoices, storeUnsavedDrafts } from "./review-storage.js";

const AUTOSAVE_DELAY_MILLISECONDS = 400;

const files = document.getElementById("files");
const counter = document.querySelector(".draft-count");
const publishButton = reviewForm.querySelector("button.primary");
/** The forms whose text the server has not confirmed, each with a token that identifies its latest edit. */
const unsavedEdits = new Map();
/** The forms whose last rejected request was a discard, which a button of the conflict prompt repeats. */
const rejectedDiscards = new WeakSet();
/** Whether the prompt in the review form resulted from publishing, and not from an autosave. */
let isPublishPrompt = false;
let autosaveTimer;

function markEdited(form) {
  unsavedEdits.set(form, Symbol());
  storeUnsavedDrafts(unsavedEdits.keys());
}

async function saveDraft(form, extraFields) {
  const edit = unsavedEdits.get(form);
  const result = await submitForm(form, reviewForm.dataset.draftAction, extraFields);
  rejectedDiscards.delete(form);
  if (form === reviewForm) isPublishPrompt = false;
  if (!result) return null;
  if (unsavedEdits.get(form) === edit) {
    unsavedEdits.delete(form);
    showStatus(form, form.elements.version.value ? "Draft saved" : "");
  }
  storeUnsavedDrafts(unsavedEdits.keys());
  showDraftCount(result.versions.length);
  return result;
}

function showDraftCount(count) {
  counter.hidden = !count;
  counter.textContent = `${count} draft${count === 1 ? "" : "s"} to publish`;
}

async function saveAllDrafts() {
  clearTimeout(autosaveTimer);
  await waitForRequests();
  const forms = [...unsavedEdits.keys()].filter((form) => !form.querySelector(".conflict"));
  await Promise.all(forms.map((form) => saveDraft(form)));
}

function scheduleSave(form) {
  markEdited(form);
  form.querySelector(".conflict")?.remove();
  showStatus(form, "Saving…");
  clearTimeout(autosaveTimer);
  autosaveTimer = setTimeout(saveAllDrafts, AUTOSAVE_DELAY_MILLISECONDS);
}

async function discardDraft(form, extraFields) {
  unsavedEdits.delete(form);
  storeUnsavedDrafts(unsavedEdits.keys());
  const discard = form.elements.discard.value;
  const result = await submitForm(form, reviewForm.dataset.draftAction, { discard, ...extraFields });
  if (result) showDraftCount(result.versions.length);
  // The draft still exists: the discard was rejected, or the user chose the version of another tab.
  if (form.elements.version.value) return result ? showStatus(form, "Draft saved") : rejectedDiscards.add(form);
  const reply = form.closest(".reply");
  if (!reply) return (form.closest("#review > div") ?? form).remove();
  form.elements.text.value = "";
  showStatus(form, "");
  reply.open = false;
}

/** Returns the focus from `form` to its thread or to the diff's cursor, so that the shortcuts continue from there. */
function releaseFocus(form) {
  document.activeElement.blur();
  (form.closest(".thread") ?? (form.closest(".diff") && cursor))?.focus({ preventScroll: true });
}

function markDone(form) {
  const { text, unresolved } = form.elements;
  if (!/^done[.!]*\s*(\n|$)/i.test(text.value)) text.value = `Done\n\n${text.value}`.trim();
  unresolved.checked = false;
}

/** Returns the first form whose text is not what the server has, after showing the reason in it. */
async function findUnsavedForm() {
  await saveAllDrafts();
  if (unsavedEdits.size) return unsavedEdits.keys().next().value;
  const result = await saveDraft(reviewForm);
  if (!result) return reviewForm;
  // Another tab has edited, published or discarded these. Saving one opens its conflict prompt.
  const isStale = ({ elements: { version } }) => version.value && !result.versions.includes(version.value);
  const staleForms = [...document.querySelectorAll("form.draft")].filter(isStale);
  const results = await Promise.all(staleForms.map((form) => saveDraft(form)));
  return staleForms.find((_, index) => !results[index]);
}

async function publishReview(extraFields) {
  if (publishButton.disabled) return;
  publishButton.disabled = true;
  const unsavedForm = await findUnsavedForm();
  if (!unsavedForm) {
    const result = await submitForm(reviewForm, reviewForm.action, extraFields);
    if (result) {
      clearStoredInput();
      return location.assign(result.page);
    }
    isPublishPrompt = true;
  } else if (unsavedForm !== reviewForm) {
    showStatus(reviewForm, "Nothing was published, as a draft could not be saved.", true);
  }
  const rejectedForm = unsavedForm ?? reviewForm;
  (rejectedForm.querySelector(".conflict") ?? rejectedForm).scrollIntoView({ block: "center" });
  publishButton.disabled = false;
}

/** A user has one draft per location. A reply is located by its thread alone. */
function findDraftForm(draftLocation) {
  const { parent = "" } = draftLocation;
  const expected = Object.entries(parent ? { parent } : { ...draftLocation, parent });
  const isMatch = (form) => expected.every(([name, value]) => form.elements[name]?.value === `${value}`);
  return [...document.querySelectorAll("form.draft")].find(isMatch);
}

function createDraftForm(container, draftLocation) {
  const form = document.getElementById("new-draft").content.querySelector("form").cloneNode(true);
  setFields(form, draftLocation);
  container.append(form);
  return form;
}

function openDraft(slot, draftLocation) {
  (findDraftForm(draftLocation) ?? createDraftForm(slot, draftLocation)).elements.text.focus();
}

/** For a restored draft that has no form on this page: it is listed above the review form. */
function createDraftContainer({ path, line }) {
  const container = Object.assign(document.createElement("div"), { className: "box-body" });
  const caption = Object.assign(document.createElement("p"), { className: "mono" });
  caption.textContent = Number(line) ? `${path}:${line}` : path || "Reply";
  container.append(caption);
  reviewForm.before(container);
  return container;
}

function restoreUnsavedDrafts() {
  for (const { location: draftLocation, fields } of loadUnsavedDrafts()) {
    const form = draftLocation
      ? (findDraftForm(draftLocation) ?? createDraftForm(createDraftContainer(draftLocation), draftLocation))
      : reviewForm;
    setFields(form, fields);
    form.closest(".reply")?.setAttribute("open", "");
    scheduleSave(form);
  }
}

document.addEventListener("diff:comment", ({ detail: { path, side, line, slot } }) => {
  const { patchSet, base } = files.dataset;
  const isOld = side === "old";
  openDraft(slot, { path, line, patch_set: (isOld && base) || patchSet, side: isOld && !base ? 0 : 1 });
});

document.querySelector("[data-comment-on-message]")?.addEventListener("click", () => {
  const draftLocation = { path: "/COMMIT_MSG", line: 0, patch_set: files.dataset.patchSet, side: 1 };
  openDraft(document.querySelector(".change-message .diff-slot"), draftLocation);
});

const isDraftOrReviewForm = (form) => form === reviewForm || form?.matches(".draft");

document.addEventListener("input", ({ target: { form, name } }) => {
  if (isDraftOrReviewForm(form) && (name === "text" || name === "unresolved")) scheduleSave(form);
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!isDraftOrReviewForm(form)) return;
  event.preventDefault();
  if (submitter?.formMethod === "dialog") return; // Implicit submission, by Enter in a field.
  const decision = submitter?.name === "decision" ? { decision: submitter.value } : undefined;
  if (form === reviewForm) {
    return decision && !isPublishPrompt ? saveDraft(form, decision) : publishReview(decision);
  }
  releaseFocus(form);
  if (submitter?.name === "discard" || (decision && rejectedDiscards.has(form))) return discardDraft(form, decision);
  if (submitter?.name === "done") markDone(form);
  markEdited(form);
  saveDraft(form, decision);
});

document.addEventListener("keydown", (event) => {
  const { form } = event.target;
  if (!isDraftOrReviewForm(form)) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  if (event.key === "Escape") {
    releaseFocus(form);
    if (form !== reviewForm && !form.elements.text.value.trim()) discardDraft(form);
  }
});

document.addEventListener("click", (event) => {
  const reply = event.target.closest(".reply > summary")?.parentElement;
  if (reply) {
    reply.open = true;
    reply.querySelector("textarea").focus();
  } else if (event.target.closest('a[href="#review"]')) {
    reviewForm.parentElement.scrollIntoView();
    reviewForm.elements.text.focus();
  } else return;
  event.preventDefault();
});

// Retries after the user has signed in again in another tab.
addEventListener("focus", saveAllDrafts);

addEventListener("beforeunload", (event) => {
  if (!unsavedEdits.size && !pendingRequestCount) return;
  saveAllDrafts();
  event.preventDefault();
});

persistChoices();
restoreUnsavedDrafts();
