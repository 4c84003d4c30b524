// The page that starts a study. The server checks every value; this only arranges them into a definition.

import { complain, fill } from "./page.js";
import { request } from "./server.js";

const PLAN_DELAY = 250;

// What is not a number goes on as text, for the server to name in its refusal.
const number = (text) => (text.trim() === "" ? undefined : Number.isFinite(Number(text)) ? Number(text) : text.trim());
const numbers = (text) => text.split(/[\s,;]+/).filter(Boolean).map(number);

function definitionOf(form) {
  const fields = new FormData(form);
  const one = (name) => number(fields.get(name));
  const points = one("points");
  const study = {
    name: fields.get("name").trim() || undefined,
    dataset: { name: fields.get("dataset"), train_size: one("train_size") },
    architecture: { hidden: numbers(fields.get("hidden")), activation: fields.get("activation") },
    noise: {},
    training: {
      epochs: one("epochs"),
      batch_size: one("batch_size"),
      optimizer: fields.get("optimizer"),
      objective: fields.get("objective"),
    },
    seeds: one("seeds"),
    folds: one("folds"),
  };
  const [grid, space] = [{}, {}];
  const schemes = fields.getAll("scheme");
  if (schemes.length > 1) grid.scheme = schemes;
  else study.scheme = schemes[0] ?? "none";
  const varied = { "noise.input": "input", "noise.hidden": "levels", "training.learning_rate": "learning_rate" };
  for (const [path, name] of Object.entries(varied)) {
    const [section, key] = path.split(".");
    const values = numbers(fields.get(name));
    if (values.length <= 1) study[section][key] = values[0];
    else if (points === undefined || !values.every(Number.isFinite)) grid[path] = values;
    else space[path] = { low: Math.min(...values), high: Math.max(...values), log: section === "training" || undefined };
  }
  if (Object.keys(grid).length) study.grid = grid;
  if (points !== undefined) study.search = { space, trials: points };
  return study;
}

const asText = (study) =>
  `{\n${Object.entries(JSON.parse(JSON.stringify(study))).map(([key, value]) => `  "${key}": ${JSON.stringify(value)}`).join(",\n")}\n}\n`;

export async function showComposer(main, query, signal) {
  await fill(main, `ui/new?${query}`, { signal });
  document.title = "New study · dropstudy";
  const form = main.querySelector("form");
  const { source, text, ready, upload, start } = form.elements;
  const plan = form.querySelector("#plan");
  let [timer, planning, ownText] = [0, new AbortController(), Boolean(text.value)];

  // A file goes as it was saved, since only the server knows every encoding that it accepts.
  const body = () => (source.value === "form" ? JSON.stringify(definitionOf(form)) : (upload.files[0] ?? text.value));

  function replan(delay) {
    clearTimeout(timer);
    planning.abort();
    planning = new AbortController();
    const options = { method: "POST", signal: AbortSignal.any([signal, planning.signal]) };
    plan.classList.add("stale");
    timer = setTimeout(async () => {
      await fill(plan, "ui/plan", { ...options, body: body() }).catch(complain);
      if (options.signal.aborted) return;
      plan.classList.remove("stale");
      start.disabled = !plan.querySelector("[data-valid]");
    }, delay);
  }

  form.addEventListener("input", async ({ target }) => {
    if (target === ready) text.value = ready.selectedOptions[0].dataset.text ?? "";
    if (target === ready || target === text) upload.value = "";
    if (target === upload && upload.files.length) text.value = await upload.files[0].slice(0, 2 ** 20).text();
    if (target === upload || target === text) ready.value = "";
    ownText ||= [ready, upload, text].includes(target);
    if (!ownText) text.value = asText(definitionOf(form));
    start.disabled = true;
    replan(PLAN_DELAY);
  });

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    start.disabled = true;
    try {
      const study = await (await request("studies", { method: "POST", body: body() })).json();
      location.hash = `#/studies/${study.id}`;
    } catch (error) {
      complain(error);
      start.disabled = false;
    }
  });

  replan(0);
}
