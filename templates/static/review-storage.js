// Keeps the input that the server does not have in sessionStorage, so that it survives navigation within the tab:
// the selected votes and reviewers, and draft text that could not be saved yet.
import { getFields, reviewForm, setFields } from "./review-requests.js";

const KEY_PREFIX = `review ${reviewForm.dataset.user} ${reviewForm.action}`;
const DRAFT_FIELDS = ["text", "unresolved", "version", "thread_version", "summary_count"];
const LOCATION_FIELDS = ["parent", "patch_set", "path", "line", "side"];
const pageSha = reviewForm.elements.vote_sha.value;
/** The page of an outdated patch set has no vote controls, and leaves the stored votes as they are. */
const hasVotes = Boolean(reviewForm.querySelector("[type=radio]"));

/** Storage can be disabled or full. The input then stays in the page alone. */
function accessStorage(operation) {
  try {
    return operation(sessionStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    return null;
  }
}

const readItem = (name) => JSON.parse(accessStorage((storage) => storage.getItem(`${KEY_PREFIX} ${name}`)));
const writeItem = (name, value) =>
  accessStorage((storage) => storage.setItem(`${KEY_PREFIX} ${name}`, JSON.stringify(value)));

function pickFields(form, names) {
  const fields = getFields(form);
  return Object.fromEntries(names.filter((name) => form.elements[name]).map((name) => [name, fields.get(name) ?? ""]));
}

export function storeUnsavedDrafts(forms) {
  const drafts = [...forms].map((form) => ({
    location: form === reviewForm ? null : pickFields(form, LOCATION_FIELDS),
    fields: pickFields(form, DRAFT_FIELDS),
  }));
  writeItem("drafts", drafts);
}

/** Each has `fields`, and a `location` that is null for the summary. */
export const loadUnsavedDrafts = () => readItem("drafts") ?? [];

export function clearStoredInput() {
  writeItem("drafts", null);
  writeItem("reviewers", null);
  if (hasVotes) writeItem("votes", null);
}

/** Restored votes keep the sha that they were selected for, so that the server can detect a newer patch set. */
export function persistChoices() {
  const votes = readItem("votes");
  if (votes && hasVotes) setFields(reviewForm, votes);
  reviewForm.elements.reviewers.value = readItem("reviewers") ?? "";

  reviewForm.addEventListener("input", ({ target }) => {
    if (target.name === "reviewers") writeItem("reviewers", target.value);
    if (target.type !== "radio") return;
    reviewForm.elements.vote_sha.value = pageSha;
    const changed = [...reviewForm.querySelectorAll("[type=radio]:checked")].filter((radio) => !radio.defaultChecked);
    const values = Object.fromEntries(changed.map(({ name, value }) => [name, value]));
    writeItem("votes", changed.length ? { ...values, vote_sha: pageSha } : null);
    // The buttons of a prompt carry the votes that were selected before.
    reviewForm.querySelector(".conflict")?.remove();
  });
}
