const body = document.querySelector("#shapes tbody");
const rows = [...body.rows];
const headings = [...document.querySelectorAll("#shapes thead th")];
const cards = [...document.querySelectorAll("nav button")];
const filter = document.getElementById("filter");
const collator = new Intl.Collator(undefined, { numeric: true });

function compare(a, b) {
  if (a.dataset.value !== undefined) return a.dataset.value - b.dataset.value;
  return collator.compare(a.textContent.trim(), b.textContent.trim());
}

function sortBy(heading) {
  const was = heading.getAttribute("aria-sort");
  const isDescending = was ? was === "ascending" : heading.classList.contains("n");
  const at = heading.cellIndex;
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
  const sign = isDescending ? -1 : 1;
  body.replaceChildren(...[...rows].sort((a, b) => sign * compare(a.cells[at], b.cells[at])));
}

function show() {
  const harm = document.querySelector("nav [aria-pressed=true]")?.dataset.harm;
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    row.hidden = (harm && row.dataset.harm !== harm) || !words.every((word) => text.includes(word));
  }
  const count = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent =
    count < rows.length ? `${count} of ${rows.length}` : "";
}

function press(card) {
  const wasPressed = card.getAttribute("aria-pressed") === "true";
  cards.forEach((other) => other.setAttribute("aria-pressed", other === card && !wasPressed));
  show();
  if (!wasPressed) filter.scrollIntoView({ behavior: "smooth", block: "center" });
}

headings.forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
cards.forEach((card) => card.addEventListener("click", () => press(card)));
filter.addEventListener("input", show);
