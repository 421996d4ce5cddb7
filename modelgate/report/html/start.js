allowBreaks(document.body);
for (const root of document.querySelectorAll("[data-widget]")) {
  widgets[root.dataset.widget](root, JSON.parse(root.firstElementChild.textContent));
}

// A browser unfolds what is around a link's target, but not the target itself.
function unfold(hash) {
  const target = [...document.querySelectorAll("details[id]")].find(({ id }) => [id, encodeURI(id)].includes(hash.slice(1)));
  if (target) target.open = true;
}
unfold(location.hash);
addEventListener("hashchange", () => unfold(location.hash));
// A second click on the same link changes no hash.
addEventListener("click", (event) => unfold(event.target.closest("a")?.hash ?? ""));
