// Gerrit's keyboard shortcuts for change lists and change pages. The diff's are in diff-keys.js.
import { isTyping } from "./site.js";

const helpDialog = document.querySelector(".key-help");
const subjectLinks = [...document.querySelectorAll(".changes .subject > a:first-child")];

function moveFocus(direction) {
  const row = document.activeElement.closest(".changes tr");
  const index = subjectLinks.findIndex((link) => row?.contains(link));
  subjectLinks[index < 0 ? 0 : index + direction]?.focus();
}

const clickElement = (selector) => document.querySelector(selector)?.click();

const LIST_ACTIONS = {
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  o: () => clickElement(".changes a:focus"),
  n: () => clickElement("[rel=next]"),
  p: () => clickElement("[rel=prev]"),
};
const ACTIONS = {
  "?": () => (helpDialog.open ? helpDialog.close() : helpDialog.showModal()),
  a: () => clickElement("[data-key=a]"),
  u: () => clickElement("[data-key=u]"),
  ...(subjectLinks.length ? LIST_ACTIONS : {}),
};

document.addEventListener("keydown", (event) => {
  if (isTyping(event) || !Object.hasOwn(ACTIONS, event.key) || (helpDialog.open && event.key !== "?")) return;
  event.preventDefault();
  ACTIONS[event.key]();
});

// A link to a comment on this page becomes a fragment link.
for (const link of document.querySelectorAll("a[data-comment]")) {
  if (document.getElementById(`c-${link.dataset.comment}`)) link.href = `#c-${link.dataset.comment}`;
}

// The diff's buttons reload the page; the fragment scrolls it back to the diff.
for (const link of document.querySelectorAll("#files :is(.diff-bar, .pager) a")) link.hash ||= "files";
