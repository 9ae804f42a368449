
// Appended to explorer.js in a report: answers the questions of queries.py from the data in the page.

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const [{ choices }, ...parts] = text.trim().split("\n").map((line) => JSON.parse(line));
  const runs = parts.flatMap((part) => part.runs ?? []);
  const calls = new Map(parts.flatMap((part) => Object.entries(part.calls ?? {})));
  for (const step of runs.flatMap((run) => run.steps)) step.call = calls.get(step.call) ?? null;
  return { choices, runs, tasks: parts.flatMap((part) => part.tasks ?? []) };
}

function answersFrom({ choices, runs, tasks }) {
  const order = ["task_id", "model", "budget", "seed", "strategy"];
  runs.sort((a, b) => order.reduce((sign, name) => sign || (a[name] > b[name]) - (a[name] < b[name]), 0));
  const page = (rows, offset) => ({ total: rows.length, rows: rows.slice(offset, offset + choices.page) });
  const fits = (row, wanted) => Object.entries(wanted).every(([name, value]) => (value ?? "") === "" || row[name] === value);
  const mentions = (texts, search) => texts.some((text) => text?.toLowerCase().includes(search.toLowerCase()));
  const textsOf = ({ task, answer, error, steps }) =>
    [task.task_id, task.prompt, task.gold, answer, error, ...steps.flatMap(({ call }) => [call?.text, call?.thinking])];

  return {
    choices: () => ({ ...choices, partial: runs.length < choices.runs }),
    transcripts: (keys) => keys.map((key) => runs.find((run) => run.run_key === key)),
    runs({ flag, search, ...wanted }, offset) {
      const flagged = runs.filter((run) => fits(run, wanted) && (!flag || run.flags.includes(flag)));
      return page(search ? flagged.filter((run) => mentions(textsOf(run), search)) : flagged, offset);
    },
    tasks({ search, ...wanted }, offset) {
      const found = (task) => fits(task, wanted) && mentions([task.task_id, task.prompt, task.gold], search ?? "");
      return page(tasks.filter(found), offset);
    },
    pairs({ a, b, task_id, verdict }, offset) {
      const side = (cell) => runs.filter((run) => run.outcome !== "error" && fits(run, { ...cell, task_id }));
      const place = (run) => `${run.seed} ${run.task_id}`;
      const partners = new Map(side(b).map((run) => [place(run), run]));
      const pairs = side(a).filter((run) => partners.has(place(run))).map((run) => {
        const other = partners.get(place(run));
        return { task_id: run.task_id, task: run.task, seed: run.seed, a: run.run_key, b: other.run_key, verdict: `${run.outcome} ${other.outcome}` };
      });
      const counts = {};
      for (const pair of pairs) counts[pair.verdict] = (counts[pair.verdict] ?? 0) + 1;
      return { ...page(pairs.filter((pair) => fits(pair, { verdict })), offset), counts };
    },
  };
}

for (const holder of document.querySelectorAll(".sm-offline:not(:has(.sm))")) {
  const answers = unpack(holder.querySelector("script").textContent).then(answersFrom);
  mount(holder, async (question, ...args) => (await answers)[question](...args), { live: false });
}
