// Keyboard and touch access to the threads of a change.
import { cursor, dispatchCommentEvent, setCursor } from "./diff-cursor.js";
import { diff } from "./diff-files.js";
import { focusComment, moveToComment } from "./diff-keys.js";
import { isTyping } from "./site.js";

// The same query as in reviews.css, which draws a + beside each line number.
const touchLayout = matchMedia("(hover: none), (max-width: 720px)");

const getFocusedThread = () => document.activeElement.closest(".thread");

/** Replies to the focused thread, else to the one on the cursor's line, else to the next one. */
function openReply() {
  const cursorThread = document.activeElement === cursor && cursor.closest("tr")?.nextElementSibling?.querySelector(".thread");
  if (cursorThread) focusComment(cursorThread);
  if (!getFocusedThread()) moveToComment(1);
  getFocusedThread()?.querySelector(".reply > summary")?.click();
}

function openLastCommentEditor() {
  const editor = [...(getFocusedThread()?.querySelectorAll(".comment-editor") ?? [])].at(-1);
  if (!editor) return;
  editor.open = true;
  focusEditor(editor);
}

function focusEditor(editor) {
  const field = editor.querySelector("textarea");
  field.focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

const ACTIONS = {
  r: openReply,
  e: openLastCommentEditor,
  // With a diff, diff-keys.js binds these.
  ...(diff ? {} : { N: () => moveToComment(1), P: () => moveToComment(-1) }),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const editor = target.closest(".comment-editor[open]");
  if (editor && key === "Escape") {
    editor.open = false;
    focusComment(editor.closest(".thread"));
  } else if (editor && key === "Enter" && (event.ctrlKey || event.metaKey)) {
    editor.querySelector("form").requestSubmit();
  } else if (!isTyping(event) && !target.closest("dialog") && Object.hasOwn(ACTIONS, key)) {
    ACTIONS[key]();
  } else return;
  event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  const editor = target.closest(".comment-editor:not([open]) > summary")?.parentElement;
  // The editor opens after this event.
  if (editor) requestAnimationFrame(() => focusEditor(editor));
});

diff?.addEventListener("click", ({ target }) => {
  if (!touchLayout.matches || !("commentable" in diff.dataset) || !target.matches("td.num:not(.blank)")) return;
  const cell = target.id ? target : target.parentElement.querySelector(".num[id]");
  setCursor(cell);
  dispatchCommentEvent(cell);
});

function focusLinkedThread() {
  const thread = document.querySelector(":target")?.closest(".thread");
  if (thread) focusComment(thread);
}

// The browser moves the focus to the anchor itself, until the page has loaded.
addEventListener("load", focusLinkedThread);
addEventListener("hashchange", focusLinkedThread);
