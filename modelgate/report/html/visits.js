// Keeps a treemap's open scopes in the browser's history, an entry for each level, so that Back goes up.
// An entry holds every treemap's place, which of them made it, and how many entries in a row that one has made.
let treemapCount = 0;

// `exists` says whether the treemap has a place: after a reload, the file may be another model's.
function trackVisits(exists, arrive) {
  const id = treemapCount++;
  const start = { view: 0, steps: [] };
  let place = start;
  let isGoingBack = false;

  const ownEntries = () => (history.state?.by === id ? history.state.run : 0);
  const entry = (next, run) => ({ places: { ...history.state?.places, [id]: next }, by: id, run });

  function follow() {
    const stored = history.state?.places?.[id];
    const next = stored && exists(stored) ? stored : start;
    isGoingBack = false;
    if (JSON.stringify(next) === JSON.stringify(place)) return;
    place = next;
    arrive(next);
  }

  function replace(next) {
    history.replaceState(entry(next, 0), "");
    follow();
  }

  addEventListener("popstate", follow);

  return {
    resume: follow,
    enter(steps) {
      for (const count of steps.keys()) {
        const next = { view: place.view, steps: [...place.steps, ...steps.slice(0, count + 1)] };
        history.pushState(entry(next, ownEntries() + 1), "");
      }
      follow();
    },
    leave(levels) {
      // Going back takes a moment, and a second go in it could leave the page.
      if (isGoingBack || !levels) return;
      isGoingBack = ownEntries() >= levels;
      if (isGoingBack) history.go(-levels);
      else replace({ view: place.view, steps: place.steps.slice(0, -levels) });
    },
    turn: (view) => replace({ view, steps: [] }),
  };
}
