// The list of rules. All of it is in the file; this hides, orders and opens it as the address says.
// An address reads "#place?q=age&class=1&sort=length". A fragment never reaches a server.
const tools = document.querySelector(".tools");
const list = document.getElementById("cards");
const cards = [...list.children];
const SETTINGS = ["q", "class", "sort", "feature"];
// More marks than this would make typing slow.
const MOST_MARKED = 300;
let openedBySearch = [];
let sortedBy = "";

const setting = (name) => tools.elements[name].value;

function filter() {
  const pattern = finder(setting("q"));
  const found = (card) => [...card.querySelectorAll("[data-search]")].filter((part) => has(part, pattern));
  unmarkHits(list);
  for (const card of openedBySearch.splice(0)) card.open = false;
  let shown = 0;
  for (const card of cards) {
    const chosen =
      [card.dataset.class, ""].includes(setting("class")) && ["", ...card.dataset.features.split(" ")].includes(setting("feature"));
    const parts = chosen && pattern ? found(card) : [];
    const fits = chosen && (!pattern || parts.length > 0);
    card.classList.toggle("unmatched", !fits);
    shown += fits;
    if (!parts.length || shown > MOST_MARKED) continue;
    for (const part of parts) markHits(part, pattern);
    if (!card.open && !parts[0].closest("summary")) {
      card.open = true;
      openedBySearch.push(card);
    }
  }
  const feature = document.getElementById(`feature-${setting("feature")}`)?.querySelector("h4").textContent.trim();
  const counts = [shown, cards.length].map((count) => count.toLocaleString("en")).join(" of ");
  const hint = pattern && !shown ? ". The search is for whole words" : "";
  tools.elements.count.value = `${counts} ${list.dataset.unit}s${feature ? ` use ${feature}` : ""}${hint}`;
}

function order() {
  if (sortedBy === setting("sort")) return;
  sortedBy = setting("sort");
  const [sign, key] = [sortedBy.startsWith("-") ? -1 : 1, sortedBy.replace("-", "") || "number"];
  list.append(...[...cards].sort((a, b) => sign * (a.dataset[key] - b.dataset[key])));
}

function apply(settings) {
  for (const name of SETTINGS) {
    const control = tools.elements[name];
    control.value = settings.get(name) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  order();
  filter();
}

function remember(place, how) {
  const settings = new URLSearchParams(SETTINGS.map((name) => [name, setting(name)]).filter(([, value]) => value));
  try {
    history[how]({ place }, "", `#${place}${String(settings) && "?"}${settings}`);
  } catch {
    // A notebook's frame has no address of its own.
  }
}

function reveal(place, scroll = true) {
  const target = document.getElementById(place);
  document.querySelector(".aimed")?.classList.remove("aimed");
  if (!target) return;
  if (target.closest(".unmatched")) apply(new URLSearchParams({ sort: setting("sort") }));
  for (let part = target.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
  target.classList.add("aimed");
  if (scroll) target.scrollIntoView();
  target.querySelector(":scope > summary")?.focus({ preventScroll: true });
}

function follow(scroll) {
  const [place, settings] = location.hash.slice(1).split("?");
  apply(new URLSearchParams(settings));
  reveal(place, scroll);
}

function changed() {
  order();
  filter();
  remember("list", "replaceState");
  const frame = document.getElementById("list");
  if (frame.getBoundingClientRect().top < 0) frame.scrollIntoView();
}

tools.addEventListener("input", changed);
tools.addEventListener("submit", (event) => event.preventDefault());
tools.addEventListener("reset", (event) => {
  event.preventDefault();
  apply(new URLSearchParams());
  changed();
});
document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-feature]");
  const link = event.target.closest("a[href^='#']");
  if (!(button || link) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const place = button ? "list" : link.getAttribute("href").slice(1);
  if (button) apply(new URLSearchParams({ feature: button.dataset.feature, sort: setting("sort") }));
  reveal(place, false);
  remember(place, "pushState");
  reveal(place);
});
// Going back, the browser itself returns to where the reader was. A typed address has no state yet.
addEventListener("popstate", (event) => follow(!event.state));

// A printout is whole. The style sheet sees to that too, in browsers that let it.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open])")];
  for (const part of openedForPrint) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of openedForPrint) part.open = false;
});

for (const control of document.querySelectorAll(".tools, button[data-feature]")) control.hidden = false;
follow(true);
