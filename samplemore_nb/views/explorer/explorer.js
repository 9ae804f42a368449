// The explorer. All data comes through `ask(question, ...args)`: from a kernel, or from the page itself (offline.js).
// Elements are made only by `h`, whose children are text nodes, so no text from a model or a task is ever parsed.

const FOLD_FROM = 420; // characters
const MAX_HIGHLIGHTS = 2000;
const TYPING_PAUSE = 250; // milliseconds
const MARKS = { right: "✓ right", wrong: "✗ wrong", error: "! error" };
const VERDICTS = [
  ["right wrong", "A right, B wrong"],
  ["wrong right", "B right, A wrong"],
  ["wrong wrong", "Both wrong"],
  ["right right", "Both right"],
  ["", "All"],
];

function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.map((name) => `sm-${name}`));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const number = (value) => value.toLocaleString("en-US");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const budgetText = (budget) => (budget ? number(budget) : "none");
const tokensText = (spent, limit) => (limit ? `${number(spent)} of ${plural(limit, "token")}` : plural(spent, "token"));
const clip = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
// An automatic id is a hash, which tells a reader less than the question's first words.
const taskName = ({ task_id, opening, prompt, task }) => (task_id.startsWith("auto-") ? clip(opening ?? prompt ?? task.prompt, 60) : task_id);
const button = (label, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, label);
const mark = (outcome) => h(`span.mark.${outcome}`, null, MARKS[outcome]);
const bar = (share) => h("span.bar", { "aria-hidden": true }, h("span", { style: { width: `${100 * share}%` } }));
const problem = (error) => h("p.problem", { role: "alert" }, error.message);
const strategyName = (app, name) =>
  h("span.strategy", null, h("span.dot", { style: { background: app.colours.get(name) } }), name);

// ---- Transcripts

function highlighted(text, search) {
  if (!search) return text;
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  const parts = text.split(pattern);
  return parts.length > MAX_HIGHLIGHTS ? text : parts.map((part, index) => (index % 2 ? h("mark", null, part) : part));
}

function transcript(app, run, { search, side, actions } = {}) {
  const text = (content) => h("div.verbatim", null, highlighted(content, search));
  const fold = (title, preview, ...body) => {
    const details = h("details", null, h("summary", null, title, h("span.preview", null, clip(preview, 160))), body);
    details.open = Boolean(details.querySelector("mark"));
    return details;
  };

  function step({ label, cap, charged, cut, answer, call, unseen, note }) {
    const messages = call?.messages ?? [];
    const news = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
    const turns = messages.map(({ role, content }) => [h("div.role", null, role), h("div.verbatim", null, content)]);
    const reply = call && [
      call.text ? text(call.text) : !call.tool_calls.length && h("p.muted", null, "(no visible text)"),
      call.tool_calls.map((tool) => h("div.verbatim.tool", null, `tool call: ${tool.name} ${tool.arguments}`)),
    ];
    return h(`section.step${cut ? ".cut" : ""}`, null,
      h("header", null,
        h("b", null, label),
        h("span.muted", null, tokensText(charged, cap)),
        cut && h("span.chip.warning", null, "✂ cut off"),
        answer !== null && h("span.chip.extracted", null, `answer: ${clip(answer, 60)}`),
        answer === null && !cut && label.startsWith("sample ") && h("span.chip.extracted.muted", null, "no answer")),
      note && h("p.note", null, note),
      call && fold("Prompt", news.map(({ content }) => content).join(" "), turns),
      call?.thinking && fold("Thinking", call.thinking, text(call.thinking)),
      unseen ? fold("Reply that the strategy never saw", "", reply) : reply);
  }

  const ballots = run.votes.reduce((sum, vote) => sum + vote.count, 0);
  const votes = run.votes.map(({ answer, count }) =>
    h("div.vote", null, h("span", null, clip(answer, 60)), bar(count / ballots), h("span", null, `×${count}`)));
  const spending = run.steps.map(({ label, charged, cut }) => h(cut ? "span.cut" : "span", {
    title: `${label}: ${plural(charged, "token")}`,
    style: { width: `${(100 * charged) / (run.budget || run.completion_tokens)}%` },
  }));
  const rounds = run.rounds.map(({ answer, correct }, index) =>
    [index > 0 && " → ", h(correct ? "span.right" : "span.wrong", null, `${clip(answer ?? "none", 24)} ${correct ? "✓" : "✗"}`)]);
  const long = (content) => (content.length > FOLD_FROM ? fold("", content, text(content)) : text(content));
  const facts = [
    ["Task", long(run.task.prompt)],
    ["Gold", long(run.task.gold)],
    run.error ? ["Error", long(run.error)] : ["Answer", run.answer === null ? h("span.muted", null, "no answer") : long(run.answer)],
    ["Spent", [
      h("span.bar.budget", { "aria-hidden": true }, spending),
      `${tokensText(run.completion_tokens, run.budget)} in ${plural(run.steps.length, "call")}; stopped: ${run.stop_reason}`,
    ]],
    votes.length > 0 && ["Votes", h("div.votes", null, votes)],
    rounds.length > 1 && ["Rounds", rounds],
  ];
  const article = h("article.transcript", { "aria-label": side ? `Transcript ${side}` : "Transcript", tabindex: 0 },
    h("header", null,
      side && h("span.side", null, side),
      h("b", null, strategyName(app, run.strategy)),
      mark(run.outcome),
      run.flags.map((flag) => h("span.chip", null, flag)),
      h("span.actions", null, actions, button("Save as text", () => saveAsText(article, run)))),
    h("p.muted", null, `${run.task_id} · ${run.model} · budget ${budgetText(run.budget)} · seed ${run.seed}`),
    h("dl", null, facts.filter(Boolean).map(([name, value]) => [h("dt", null, name), h("dd", null, value)])),
    run.steps.map(step));
  return article;
}

function saveAsText(article, run) {
  const copy = article.cloneNode(true);
  copy.querySelectorAll(".sm-actions, .sm-preview").forEach((element) => element.remove());
  copy.querySelectorAll("details").forEach((details) => (details.open = true));
  copy.querySelectorAll(".sm-step").forEach((step) => step.prepend(h("p", null, "-".repeat(40))));
  article.after(copy); // innerText keeps line breaks only where it is laid out
  const href = URL.createObjectURL(new Blob([copy.innerText, "\n"], { type: "text/plain;charset=utf-8" }));
  copy.remove();
  const name = [run.task_id, run.strategy, budgetText(run.budget), run.seed].join("-").replace(/[^\w-]+/g, "");
  h("a", { href, download: `${name}.txt` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// ---- Filters and lists

function choose(label, values, target, name, changed, { any = true } = {}) {
  const offered = any ? ["", ...values] : values;
  if (!offered.includes(target[name] ?? "")) target[name] = offered[0];
  const text = (value) => (value === "" ? "any" : name === "budget" ? budgetText(value) : value);
  const onchange = () => {
    target[name] = offered[select.selectedIndex];
    changed();
  };
  const select = h("select", { onchange, "aria-label": label }, offered.map((value) => h("option", null, text(value))));
  select.selectedIndex = offered.indexOf(target[name] ?? "");
  return h("label", null, label, select);
}

function type(label, target, name, changed, attributes) {
  let timer;
  const oninput = (event) => {
    target[name] = event.target.value.trim();
    clearTimeout(timer);
    timer = setTimeout(changed, TYPING_PAUSE);
  };
  return h(`label.${name}`, null, label, h("input", { type: "search", value: target[name] ?? "", oninput, ...attributes }));
}

// Returns a function that fills `element` with what it is given to wait for, unless a later call overtook it.
function latest(element) {
  let newest = 0;
  return async (answer, draw) => {
    const turn = ++newest;
    element.setAttribute("aria-busy", true);
    const show = await Promise.resolve(answer).then((result) => () => draw(result), (error) => () => problem(error));
    if (turn !== newest) return;
    fill(element, show());
    element.scrollTop = 0;
    element.setAttribute("aria-busy", false);
  };
}

// A paged table. Its rows are one tab stop: the arrow keys move through them and open each.
function listing(app, question, filters, { noun, columns, open, loaded = () => {} }) {
  let offset = 0;
  const [body, status] = [h("div.rows"), h("span", { role: "status" })];
  const show = latest(body);
  const turn = (pages) => (event) => event.target.ariaDisabled !== "true" && load(offset + pages * app.choices.page);
  const [back, next] = [["‹", -1, "Previous"], ["›", 1, "Next"]].map(([sign, pages, name]) =>
    button(sign, turn(pages), { "aria-label": `${name} page`, title: `${name} page` }));

  function table(page) {
    const count = `${plural(page.total, noun)}${app.choices.partial || (!app.live && noun === "task") ? " in this file" : ""}`;
    fill(status, page.total > page.rows.length ? `${number(offset + 1)}–${number(offset + page.rows.length)} of ${count}` : count);
    back.ariaDisabled = offset === 0;
    next.ariaDisabled = offset + page.rows.length >= page.total;
    loaded(page);
    const shown = columns(page).filter(Boolean);
    const pick = (index) => {
      lines.forEach((line, other) => Object.assign(line, { ariaSelected: other === index, tabIndex: other === index ? 0 : -1 }));
      open(page.rows[index]);
    };
    const lines = page.rows.map((row, index) => h("tr", {
      onclick: () => pick(index),
      onkeydown(event) {
        const to = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: lines.length - 1, Enter: index }[event.key];
        if (!lines[to]) return;
        event.preventDefault();
        lines[to].focus();
        pick(to);
      },
    }, shown.map(([, cell]) => h("td", null, cell(row)))));
    pick(0);
    if (!lines.length) return h("p.empty", null, `No ${noun} matches.`);
    const head = h("tr", null, shown.map(([title]) => h("th", { scope: "col" }, title)));
    return h("table", { role: "grid", "aria-label": `${noun}s` }, h("thead", null, head), h("tbody", null, lines));
  }

  function load(from = 0) {
    offset = from;
    show(app.ask(question, filters, offset), table);
  }
  load();
  return { element: h("div.list", null, body, h("footer", null, status, back, next)), reload: () => load() };
}

// ---- The three tabs

function runsTab(app, filters) {
  const { choices } = app;
  const detail = h("div.detail");
  const show = latest(detail);
  const compare = ({ model, strategy, budget, task_id }) => {
    const other = [app.filters.pairs.b, ...choices.opening].find((cell) => cell.strategy !== strategy)?.strategy ?? strategy;
    app.go("pairs", { a: { model, strategy, budget }, b: { model, strategy: other, budget }, task_id, verdict: "" });
  };
  const list = listing(app, "runs", filters, {
    noun: "run",
    columns: ({ rows }) => [
      ["Task", taskName],
      choices.model.length > 1 && ["Model", (run) => run.model],
      ["Strategy", (run) => strategyName(app, run.strategy)],
      ["Outcome", (run) => mark(run.outcome)],
      ["Budget", (run) => budgetText(run.budget)],
      rows.some((run) => run.seed > 0) && ["Seed", (run) => run.seed],
      ["Tokens", (run) => [number(run.completion_tokens), run.flags.includes("cut off") && h("span.muted", { title: "A call was cut off" }, " ✂")]],
      ["Answer", (run) => clip(run.answer ?? "–", 14)],
    ],
    open: (row) => show(row ? app.ask("transcripts", [row.run_key]) : [], (runs) =>
      runs.map((run) => transcript(app, run, { search: filters.search, actions: button("Compare", () => compare(run)) }))),
  });
  const selects = ["Model", "Phase", "Category", "Strategy", "Budget", "Outcome", "Flag"].map((label) =>
    choose(label, choices[label.toLowerCase()], filters, label.toLowerCase(), list.reload));
  return [
    h("div.filters", null, selects, app.taskBox(filters, list.reload),
      type("Search", filters, "search", list.reload, { placeholder: "tasks, replies, answers" }),
      button("Clear", () => app.go("runs", {}))),
    h("div.split", null, list.element, detail),
  ];
}

function pairsTab(app, filters) {
  const detail = h("div.detail.pair");
  const show = latest(detail);
  const verdicts = VERDICTS.map(([verdict, label]) => button(label, () => {
    filters.verdict = verdict;
    list.reload();
  }));
  const list = listing(app, "pairs", filters, {
    noun: "pair",
    columns: () => [
      ["Task", taskName],
      ["Seed", (pair) => pair.seed],
      ...["A", "B"].map((side, index) => [side, (pair) => {
        const outcome = pair.verdict.split(" ")[index];
        return h(`span.${outcome}`, { title: outcome }, MARKS[outcome][0]);
      }]),
    ],
    loaded: ({ counts }) => VERDICTS.forEach(([verdict, label], index) => {
      const count = verdict ? (counts[verdict] ?? 0) : Object.values(counts).reduce((sum, each) => sum + each, 0);
      fill(verdicts[index], `${label} `, h("b", null, number(count))).ariaPressed = verdict === filters.verdict;
    }),
    open: (pair) => show(pair ? app.ask("transcripts", [pair.a, pair.b]) : [], (runs) =>
      runs.map((run, index) => transcript(app, run, { side: "AB"[index] }))),
  });
  const sides = ["A", "B"].map((side) => ["strategy", "budget", "model"].map((name) =>
    (name !== "model" || app.choices.model.length > 1) &&
      choose(`${side} ${name}`, app.choices[name], filters[side.toLowerCase()], name, list.reload, { any: false })));
  return [
    h("div.filters", null, sides, app.taskBox(filters, list.reload)),
    h("div.filters", null, verdicts, h("span.muted", null, app.choices.partial
      ? "Counts are of this file only, which favours disagreements."
      : "A pair is one task and seed that both sides finished.")),
    h("div.split.narrow", null, list.element, detail),
  ];
}

function tasksTab(app, filters) {
  const detail = h("div.detail");
  const rate = ([, passes, runs]) => h("span.rate", null, bar(passes / runs), `${passes}/${runs}`);
  const describe = (task) => h("article.transcript", { "aria-label": "Task", tabindex: 0 },
    h("header", null, h("b", null, task.task_id), h("span.chip", null, task.category), h("span.actions", null,
      button("Show its runs", () => app.go("runs", { task_id: task.task_id, model: task.model, budget: task.budget })))),
    task.suspect !== null && h("p.note", null,
      `Suspect: every strategy that answered mostly said ${clip(task.suspect, 200)}. Either the gold is wrong or the model is.`),
    h("dl", null, [["Task", task.prompt], ["Gold", task.gold]].map(([name, text]) => [h("dt", null, name), h("dd.verbatim", null, text)])),
    h("div.votes", null, task.rates.map(([strategy, passes, runs]) =>
      h("div.vote", null, strategyName(app, strategy), bar(passes / runs), h("span", null, `${passes} of ${runs} right`)))));
  const list = listing(app, "tasks", filters, {
    noun: "task",
    columns: ({ rows }) => [
      ["Task", taskName],
      ["Gold", (task) => clip(task.gold, 14)],
      rows.some((task) => task.suspect !== null) &&
        ["Suspect", (task) => task.suspect !== null && h("span.chip.warning", null, `all say ${clip(task.suspect, 12)}`)],
      ...app.choices.strategy.filter((name) => rows.some(({ rates }) => rates.some(([each]) => each === name))).map((name) =>
        [name, (task) => task.rates.filter(([each]) => each === name).map(rate)]),
    ],
    open: (task) => fill(detail, task && describe(task)),
  });
  return [
    h("div.filters", null,
      choose("Model", app.choices.model, filters, "model", list.reload, { any: false }),
      choose("Budget", app.choices.budget, filters, "budget", list.reload, { any: false }),
      choose("Category", app.choices.category, filters, "category", list.reload),
      type("Search", filters, "search", list.reload, { placeholder: "id, prompt, gold" }),
      h("span.muted", null, "Suspects first, then the hardest. Pass rates count every finished run.")),
    h("div.split.wide", null, list.element, detail),
  ];
}

const TABS = { runs: ["Runs", runsTab], pairs: ["A/B compare", pairsTab], tasks: ["Tasks", tasksTab] };

function mount(holder, ask, { live }) {
  const root = h("div.explorer", { "data-lm-suppress-shortcuts": true }, h("p.empty", null, live ? "Waiting for the kernel…" : "Opening…"));
  root.classList.add("sm", "tex2jax_ignore", "mathjax_ignore");
  holder.append(root);
  const show = latest(root);
  const app = { ask, live, tab: "runs" };
  const start = (question) => show(ask(question).catch((error) => ({ error })), draw);
  const reload = () => live && button("Reload", () => start("reload"), { title: "Read the folder again" });

  function draw(choices) {
    if (choices.error) return [problem(choices.error), reload()];
    if (!choices.runs) return [h("p.empty", null, "No run has finished yet. Start or resume the sweep, then reload."), reload()];
    const [a, b] = choices.opening;
    const suggestions = h("datalist", { id: `sm-${Math.random()}` }, choices.task_id.map((value) => h("option", { value })));
    const panel = h("div");
    const tabs = Object.entries(TABS).map(([name, [label]]) => button(label, () => app.go(name), { name }));
    app.choices = choices;
    app.colours = new Map(choices.colours);
    app.filters ??= { runs: {}, pairs: { a: { ...a }, b: { ...b }, verdict: "right wrong" }, tasks: { model: a.model, budget: a.budget } };
    app.taskBox = (filters, changed) => type("Task", filters, "task_id", changed, { list: suggestions.id, placeholder: "exact id" });
    app.go = (name, filters) => {
      [app.tab, app.filters[name]] = [name, filters ?? app.filters[name]];
      tabs.forEach((tab) => (tab.ariaPressed = tab.name === name));
      if (filters) tabs.find((tab) => tab.name === name).focus({ preventScroll: true }); // what had the focus is gone
      fill(panel, TABS[name][1](app, app.filters[name]));
    };
    app.go(app.tab);
    return [h("nav", null, tabs, h("span.actions", null, reload())), panel, suggestions];
  }

  start("choices");
}

export default {
  render({ model, el }) {
    const waiting = new Map();
    const receive = ({ id, result, error }) => {
      const [resolve, reject] = waiting.get(id) ?? [];
      if (waiting.delete(id)) error === undefined ? resolve(result) : reject(new Error(error));
    };
    const ask = (question, ...args) => new Promise((resolve, reject) => {
      const id = Math.random(); // every view of the widget hears every reply
      waiting.set(id, [resolve, reject]);
      model.send({ id, question, args });
    });
    model.on("msg:custom", receive);
    mount(el, ask, { live: true });
    return () => model.off("msg:custom", receive);
  },
};
