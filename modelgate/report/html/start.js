for (const root of document.querySelectorAll("[data-widget]")) {
  widgets[root.dataset.widget](root, JSON.parse(root.firstElementChild.textContent));
}
