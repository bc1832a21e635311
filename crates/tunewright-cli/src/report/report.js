"use strict";

const PAGE = 100;
const collator = new Intl.Collator("en", { numeric: true });

const shown = (cell) => (Array.isArray(cell) ? cell[1] : String(cell ?? ""));
const order = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const isNumber = (cell) => typeof order(cell) === "number";

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Empty cells come last in either direction.
function compare(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (isNumber(a) !== isNumber(b)) return isNumber(a) ? -1 : 1;
  return direction * (isNumber(a) ? order(a) - order(b) : collator.compare(a, b));
}

function build(host) {
  const { columns, rows, classes, links } = JSON.parse(host.firstElementChild.textContent);
  const isNumeric = columns.map((_, at) => rows.every((row) => row[at] === null || isNumber(row[at])));
  const sorted = rows.map((_, place) => place);
  const texts = [];
  const text = (place) => (texts[place] ??= rows[place].map(shown).join(" ").toLowerCase());
  let start = 0;
  host.replaceChildren();

  const controls = add(host, "div", { className: "controls" });
  const filter = add(controls, "input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const status = add(controls, "span", { className: "quiet", role: "status" });
  const [previous, next] = ["Previous", "Next"].map((textContent) => add(controls, "button", { textContent }));
  const table = add(add(host, "div", { className: "scroller" }), "table");
  const head = table.createTHead().insertRow();
  const body = table.createTBody();

  function show(from) {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = sorted.filter((place) => words.every((word) => text(place).includes(word)));
    const page = found.slice((start = from), from + PAGE);
    body.replaceChildren();
    for (const place of page) {
      const line = add(body, "tr", { className: classes?.[place] ?? "" });
      rows[place].forEach((cell, at) => {
        const box = add(line, "td", { className: isNumeric[at] ? "number" : "", title: shown(cell) });
        const holder = links && at === 0 ? add(box, "a", { href: `#${links[place]}` }) : box;
        holder.textContent = shown(cell);
      });
    }
    status.textContent = `${page.length ? from + 1 : 0}–${from + page.length} of ${found.length}`;
    previous.disabled = from === 0;
    next.disabled = from + PAGE >= found.length;
    previous.hidden = next.hidden = rows.length <= PAGE;
  }

  columns.forEach((textContent, at) => {
    const heading = add(head, "th", { className: isNumeric[at] ? "number" : "" });
    add(heading, "button", { textContent });
    heading.onclick = () => {
      const direction = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.cells) other.ariaSort = null;
      heading.ariaSort = direction > 0 ? "ascending" : "descending";
      sorted.sort((a, b) => compare(rows[a][at], rows[b][at], direction) || a - b);
      show(0);
    };
  });
  filter.oninput = () => show(0);
  previous.onclick = () => show(start - PAGE);
  next.onclick = () => show(start + PAGE);
  show(0);
}

// A store may hold thousands of searches, so each is laid out when it is first seen.
function buildVisible() {
  const main = document.querySelector("main:target") ?? document.querySelector("main:last-of-type");
  const waiting = main.querySelector("noscript");
  // This is the page's own markup, in which names and logs are escaped already.
  if (waiting) waiting.outerHTML = waiting.textContent;
  const host = main.querySelector(".sortable");
  if (host && !host.querySelector("table")) build(host);
}

addEventListener("hashchange", buildVisible);
addEventListener("load", buildVisible);
