// Suggests the refs of the fork's repository when another one is selected.

const form = document.querySelector(".fork-form");
const select = form.elements.head_repo;

select.addEventListener("change", async () => {
  const name = select.value;
  const suggestions = document.getElementById("fork-refs");
  suggestions.replaceChildren();
  const response = await fetch(`${form.action}?${new URLSearchParams({ head_repo: name })}`).catch(() => null);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A response for an earlier selection may arrive last.
  if (select.value === name) suggestions.replaceChildren(...page.querySelectorAll("#fork-refs option"));
});
