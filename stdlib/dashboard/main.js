// Renders the view that the URL fragment selects, and refreshes it periodically. A route is the fragment's parameters.

const REFRESH_MS = 2000;
const main = document.querySelector("main"), connectionStatus = document.getElementById("pulse");
const token = new URLSearchParams(location.search).get("token");
let timer, latestRoute, shownRun, shownJob;

// Changes only the nodes that differ, so that focus, selection, scroll positions and open <details> survive a refresh.
function patchChildren(old, updated) {
  const newChildren = [...updated.childNodes];
  while (old.childNodes.length > newChildren.length) old.lastChild.remove();
  newChildren.forEach((node, index) => (old.childNodes[index] ? patchNode(old.childNodes[index], node) : old.append(node)));
}

function patchNode(old, updated) {
  if (old.isEqualNode(updated)) return;
  if (!updated.tagName || old.tagName !== updated.tagName) return old.replaceWith(updated);
  for (const name of old.getAttributeNames()) if (name !== "open" && !updated.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of updated.attributes) {
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patchChildren(old, updated);
}

async function loadView(route) {
  const response = await fetch(`${route.run ? "run" : "overview"}.json?${new URLSearchParams({ ...route, token })}`);
  if (!response.ok) return [h("p.notice", await response.text()), h("p", h("a", { href: "#" }, "← Overview"))];
  return (route.run ? runView : overviewView)(await response.json(), route);
}

async function refresh() {
  clearTimeout(timer);
  const route = (latestRoute = Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
  const startedAt = performance.now();
  const view = await loadView(route).catch(console.warn);
  if (route !== latestRoute) return;
  if (view) {
    patchChildren(main, h("main", view));
    if (route.run !== shownRun) scrollTo(0, 0);
    if (route.job && route.job !== shownJob) main.querySelector(".runs")?.scrollIntoView();
    shownRun = route.run;
    shownJob = route.job;
    document.title = route.run ? `Run ${route.run} · Ration` : "Ration";
  }
  connectionStatus.className = view ? "live" : "lost";
  connectionStatus.textContent = view ? "Live" : "No connection: these figures are old";
  // The interval grows with the load time, and a hidden page is not refreshed.
  if (!document.hidden) timer = setTimeout(refresh, Math.max(REFRESH_MS, 5 * (performance.now() - startedAt)));
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
