// Draws each figure at its own width, and wires up the filters, sorting and saving.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
let queue = Promise.resolve(); // one chart at a time, with a pause between, so that a long report stays responsive
const pause = () => new Promise((resume) => setTimeout(resume));

function setUpFigure(figure) {
  const specs = new Map(JSON.parse(figure.querySelector("script").textContent));
  const target = figure.querySelector(".chart");
  const choices = all("button[data-choice]", figure);
  let shown = figure.dataset.shown, width = 0, embedded;

  function draw() {
    const label = shown, spec = structuredClone({ ...specs.get(label), width });
    spec.config.legend.columns = Math.max(1, Math.floor((width - 60) / 135));
    choices.forEach((button) => button.setAttribute("aria-pressed", button.dataset.choice === label));
    delete figure.dataset.drawn;
    const embed = async () => {
      embedded?.finalize();
      embedded = await vegaEmbed(target, spec, { renderer: "svg", actions: false });
      figure.dataset.drawn = label;
    };
    queue = queue.then(pause).then(embed).catch(reportError);
  }

  new ResizeObserver(() => {
    if (figure.clientWidth && figure.clientWidth !== width) {
      width = figure.clientWidth;
      draw();
    }
  }).observe(figure);
  for (const button of choices) {
    button.onclick = () => {
      shown = button.dataset.choice;
      draw();
    };
  }
  for (const button of all("button[data-format]", figure)) {
    button.onclick = async () => {
      const format = button.dataset.format, link = document.createElement("a");
      await queue;
      link.href = await embedded.view.toImageURL(format, format === "png" ? 3 : 1);
      link.download = `${figure.dataset.name}.${format}`;
      link.click();
    };
  }
}

function sortBy(heading) {
  const column = heading.cellIndex, body = heading.closest("table").tBodies[0];
  const isText = heading.classList.contains("sm-text");
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  all("th", heading.parentNode).forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = ascending ? "ascending" : "descending";
  const keyOf = (row) => (isText ? row.cells[column].textContent : row.cells[column].dataset.order);
  const compare = (a, b) => (isText ? a.localeCompare(b, "en", { numeric: true }) : a - b) * (ascending ? 1 : -1);
  const emptyLast = (a, b) => (a === "") - (b === "");
  body.append(...[...body.rows].sort((a, b) => emptyLast(keyOf(a), keyOf(b)) || compare(keyOf(a), keyOf(b))));
}

function filter() {
  for (const part of all("[data-model][data-phase]")) {
    part.hidden = all("#bar select").some(({ name, value }) => value && part.dataset[name] !== value);
  }
  for (const link of all("#bar a[data-part]")) {
    link.hash = document.querySelector(`section:not([hidden]) h3[id^="${link.dataset.part}-"]`)?.id ?? "";
  }
}

all("figure[data-shown]").forEach(setUpFigure);
all(".sm-table th button").forEach((button) => (button.onclick = () => sortBy(button.parentNode)));
all("#bar select").forEach((select) => (select.onchange = filter));
filter();
