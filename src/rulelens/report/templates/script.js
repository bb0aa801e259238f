"use strict";
// Everything is on the page already. This only hides, orders and opens it.
const form = document.querySelector(".tools");
const list = document.getElementById("cards");
const [search, wanted, sort, count] = ["search", "class", "sort", "count"].map((id) => document.getElementById(id));
const cards = [...list.children];
const texts = new Map();
let feature = null;

function textOf(card) {
  if (!texts.has(card)) {
    const parts = [...card.querySelectorAll("[data-search]")].map((part) => part.textContent);
    texts.set(card, parts.join(" ").replace(/\s+/g, " ").toLowerCase());
  }
  return texts.get(card);
}

function finder(query) {
  // "pattern 1" must not find pattern 19.
  const literal = query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(/\d$/.test(query) ? `${literal}(?!\\d)` : literal);
}

function filter() {
  const query = search.value.trim().replace(/\s+/g, " ").toLowerCase();
  const pattern = finder(query);
  let shown = 0;
  for (const card of cards) {
    const fits =
      (!wanted.value || card.dataset.class === wanted.value) &&
      (!feature || card.dataset.features.split(" ").includes(feature.index)) &&
      (!query || pattern.test(textOf(card)));
    card.hidden = !fits;
    shown += fits;
  }
  const using = feature ? ` use ${feature.name}` : "";
  count.textContent = `${shown.toLocaleString("en")} of ${cards.length.toLocaleString("en")} rules${using}`;
}

function order() {
  const sign = sort.value.startsWith("-") ? -1 : 1;
  const key = sort.value.replace("-", "");
  list.append(...[...cards].sort((a, b) => sign * (a.dataset[key] - b.dataset[key])));
}

function clear() {
  search.value = wanted.value = "";
  feature = null;
  filter();
}

function reveal(id) {
  const target = document.getElementById(id);
  if (!target) return;
  if (target.closest("[hidden]")) clear();
  for (let part = target.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
  target.scrollIntoView();
  target.querySelector(":scope > summary")?.focus({ preventScroll: true });
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", (event) => {
  event.preventDefault();
  clear();
});
search.addEventListener("input", filter);
wanted.addEventListener("change", filter);
sort.addEventListener("change", order);
document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-feature]");
  const link = event.target.closest("a[href^='#']");
  if (button) {
    clear();
    const name = button.closest(".panel").querySelector("h3").textContent.trim();
    feature = { index: button.dataset.feature, name };
    filter();
    document.getElementById("rules").scrollIntoView();
    search.focus({ preventScroll: true });
  } else if (link) {
    reveal(link.getAttribute("href").slice(1));
  }
});
addEventListener("hashchange", () => reveal(location.hash.slice(1)));

for (const control of document.querySelectorAll(".tools, button[data-feature]")) control.hidden = false;
filter();
reveal(location.hash.slice(1));
