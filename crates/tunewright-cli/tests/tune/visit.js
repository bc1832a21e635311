// Uses a report as a reader would, and leaves what it saw on the page for the test.
const harm = [];
addEventListener("error", (event) => harm.push(event.message));
addEventListener("securitypolicyviolation", (event) => harm.push(event.blockedURI));

function use(link) {
  link.click();
  // The browser sends this only after the page has been dumped.
  dispatchEvent(new Event("hashchange"));
  const mains = [...document.querySelectorAll("main")].filter((main) => main.checkVisibility());
  const all = (selector) => [...mains[0].querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((element) => element.textContent);
  const numbers = () => texts(".sortable td:first-child");
  const seen = {
    visible: mains.length,
    title: texts("h1")[0],
    gain: texts(".card strong")[0],
    charts: all("svg path.best").filter((path) => path.getBBox().height > 10).length,
    effects: texts(".effect h3 code"),
    reasons: texts(".failures summary"),
    log: texts(".failures pre")[0],
    taken: texts(".tree > ol > li > div > .taken"),
    branches: texts(".tree summary"),
    rows: numbers().length,
    status: texts(".controls span")[0],
    elements: all("*").length,
  };
  for (const end of ["fastest", "slowest"]) {
    all(".sortable th button")[2].click();
    seen[end] = numbers()[0];
  }
  all(".controls button")[1].click();
  seen.next = texts(".controls span")[0];
  Object.assign(all("input")[0], { value: "Winner" }).dispatchEvent(new Event("input"));
  return { ...seen, filtered: numbers() };
}

addEventListener("load", () => {
  const links = [...document.querySelectorAll("#index td a")];
  const searches = links.map(use);
  if (window.ran) harm.push("a name ran");
  for (const element of document.querySelectorAll("[src], link, [href]:not([href^='#'])")) {
    harm.push(element.outerHTML);
  }
  const seen = JSON.stringify({ harm, names: links.map((link) => link.textContent), searches });
  // As numbers, which the dump does not escape.
  document.body.dataset.seen = new TextEncoder().encode(seen).join();
});
