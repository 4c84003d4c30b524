// The pages that add and show uploaded tables.

import { complain, fill } from "./page.js";
import { request } from "./server.js";

const LISTS = ["ignore", "categorical", "numeric", "missing"];
const SINGLES = ["label", "split", "seed", "decimal", "encoding", "sheet"];

function queryOf(fields) {
  const query = new URLSearchParams();
  for (const name of [...SINGLES, ...LISTS]) {
    const values = LISTS.includes(name) ? fields[name].value.split(",") : [fields[name].value];
    for (const value of values.map((each) => each.trim()).filter(Boolean)) query.append(name, value);
  }
  return query;
}

function bodyOf({ file, test }) {
  if (!test.files.length) return file.files[0];
  const form = new FormData();
  form.append("file", file.files[0]);
  form.append("test", test.files[0]);
  return form;
}

export async function showDatasets(main, signal) {
  await fill(main, "ui/datasets", { signal });
  document.title = "Data sets · dropstudy";
  const form = main.querySelector("form");
  const [fields, problem] = [form.elements, form.querySelector(".problem")];
  let suggested = "";

  fields.file.addEventListener("change", () => {
    if (fields.name.value !== suggested) return;
    const stem = (fields.file.files[0]?.name ?? "").replace(/\.\w+$/, "");
    fields.name.value = suggested = stem.replace(/[^\w.-]+/g, "-").replace(/^[._-]+|[._-]+$/g, "");
  });

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    [fields.add.disabled, problem.hidden] = [true, true];
    try {
      const name = fields.name.value;
      await request(`datasets/${name}?${queryOf(fields)}`, { method: "PUT", body: bodyOf(fields) });
      if (!signal.aborted) location.hash = `#/datasets/${name}`;
    } catch (error) {
      [problem.textContent, problem.hidden, fields.add.disabled] = [error.message, false, false];
    }
  });
}

export async function showDataset(main, name, signal) {
  await fill(main, `ui/datasets/${name}`, { signal });
  document.title = `${name} · dropstudy`;
  main.querySelector("[data-delete]")?.addEventListener("click", () => {
    if (!confirm(`Delete ${name}? Studies that used it stay whole.`)) return;
    request(`datasets/${name}`, { method: "DELETE" }).then(() => (location.hash = "#/datasets"), complain);
  });
}
