"use strict";

const filter = document.getElementById("filter");
const matches = document.getElementById("matches");

// A row's cells are searched apart, so that no match spans two of them.
const words = (element) =>
  element.tagName === "TR"
    ? Array.from(element.cells, (cell) => cell.textContent).join("\n")
    : element.title || element.textContent;
const indexed = (selector) =>
  Array.from(document.querySelectorAll(selector), (element) => ({
    element,
    text: words(element).toLowerCase(),
  }));

const nodes = indexed(".node");
const parts = indexed("main > section:not(.map):not(:has(table)), main tbody tr");
const items = indexed(".item").map((item) => {
  const heading = item.element.closest("main > section").querySelector("h2");
  return { ...item, text: `${heading?.textContent.toLowerCase() ?? ""}\n${item.text}` };
});

function describe(node) {
  const output = node.closest(".map").querySelector("output");
  if (output) output.textContent = node.title;
}

filter.addEventListener("input", () => {
  const wanted = filter.value.trim().toLowerCase();
  for (const { element, text } of [...parts, ...items]) element.hidden = !text.includes(wanted);
  document.body.classList.toggle("filtering", wanted !== "");
  const found = new Set();
  for (const { element, text } of nodes) {
    const shown = text.includes(wanted);
    element.classList.toggle("dimmed", !shown);
    if (shown) found.add(text.split(" ", 1)[0]);
    if (shown && wanted && found.size === 1) describe(element);
  }
  const count = `${found.size.toLocaleString("en")} ${found.size === 1 ? "node matches" : "nodes match"}`;
  matches.textContent = wanted && nodes.length ? count : "";
});

document.addEventListener("pointerover", ({ target }) => {
  if (target.matches(".node.square")) describe(target);
});
