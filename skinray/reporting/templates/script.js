"use strict";
const filters = document.querySelector("#filters");
const cards = [...document.querySelectorAll("#gallery article")];
const dialog = document.querySelector("dialog");
const cardOf = (tile) => document.getElementById(`photo-${tile.dataset.photo}`);

function applyFilters() {
  const { text, label, flag, outlines } = filters.elements;
  const wanted = text.value.trim().toLowerCase();
  for (const card of cards) {
    card.hidden = !(
      card.querySelector("h3").textContent.toLowerCase().includes(wanted) &&
      (!label.value || card.dataset.label === label.value) &&
      (!flag.value || card.dataset.flags.split(" ").includes(flag.value))
    );
  }
  document.body.classList.toggle("bare", !outlines.checked);
  const count = cards.filter((card) => !card.hidden).length;
  filters.querySelector("output").textContent = `${count} of ${cards.length}`;
}

// A picture is stored once, in its card.
function fillTiles(tiles) {
  for (const tile of tiles) {
    const card = cardOf(tile);
    if (!card) continue;
    if (!tile.firstChild) {
      const caption = tile.appendChild(document.createElement("figcaption"));
      caption.textContent = `${card.dataset.label} ${card.querySelector("h3").textContent}`;
    }
    tile.prepend(card.querySelector(".picture").cloneNode(true));
    tile.tabIndex = 0;
  }
}

function showDetails(event) {
  const chosen = event.target.closest("[data-photo], #gallery article");
  const card = chosen?.dataset.photo ? cardOf(chosen) : chosen;
  if (!card) return;
  event.preventDefault();
  dialog.lastElementChild.replaceChildren(...card.cloneNode(true).children);
  fillTiles(dialog.querySelectorAll("[data-photo]"));
  if (!dialog.open) dialog.showModal();
}

filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", showDetails);
document.addEventListener("keydown", (event) => event.key === "Enter" && showDetails(event));
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
fillTiles(document.querySelectorAll("details [data-photo]"));
applyFilters();
