// A study's page: its state, then its findings and charts, which follow the rows as they arrive.

import { complain, fill, pause, poll } from "./page.js";

// Vega's interpreter (`ast`) and our own styles let the page's policy forbid eval and inline styles.
const EMBED = { renderer: "svg", actions: false, ast: true, defaultStyle: false, tooltip: { disableDefaultStyle: true } };
const FEW_CELLS = 10;
const LEAST_REFRESH = 2000;
// Analysing a large study competes with training it, so the page spends at most a tenth of its time on that.
const REST_FACTOR = 10;

const vega = new Promise((resolve, reject) => {
  if (window.vegaEmbed) resolve();
  const script = document.querySelector("#vega");
  script.addEventListener("load", resolve);
  script.addEventListener("error", () => reject(new Error("The script that draws charts did not load. Reload the page.")));
});

async function draw(container, drawn, signal) {
  await vega;
  for (const [plot, { result }] of drawn) {
    if (!plot.isConnected && drawn.delete(plot)) result.finalize();
  }
  for (const plot of container.querySelectorAll(".plot")) {
    const spec = plot.dataset.spec;
    if (signal.aborted || drawn.get(plot)?.spec === spec) continue;
    drawn.get(plot)?.result.finalize();
    drawn.set(plot, { spec, result: await window.vegaEmbed(plot, JSON.parse(spec), EMBED) });
    await pause(0);
  }
}

export function showStudy(main, id, signal) {
  const [state, findings, charts, details] = ["state", "findings", "charts", "details"].map((name) =>
    main.appendChild(Object.assign(document.createElement("div"), { id: name })),
  );
  const url = `ui/studies/${id}`;
  const drawn = new Map();
  let [cells, shownRows, due] = [FEW_CELLS, null, 0];

  const fillFindings = () => fill(findings, `${url}/findings?cells=${cells}`, { signal });
  findings.addEventListener("click", (event) => {
    if (!event.target.closest("[data-more]")) return;
    cells *= 10;
    fillFindings().catch(complain);
  });
  signal.addEventListener("abort", () => drawn.forEach(({ result }) => result.finalize()));

  poll(signal, async () => {
    await fill(state, url, { signal });
    const header = state.querySelector("header");
    if (!header) {
      for (const part of [findings, charts, details]) part.replaceChildren();
      return 5000;
    }
    document.title = `${header.querySelector("h1").textContent} · dropstudy`;
    const active = header.dataset.active === "true";
    if (header.dataset.rows !== shownRows && (!active || performance.now() >= due)) {
      const start = performance.now();
      await fillFindings();
      await fill(charts, `${url}/charts`, { signal });
      due = performance.now() + Math.max(LEAST_REFRESH, REST_FACTOR * (performance.now() - start));
      await Promise.all([fill(details, `${url}/details`, { signal }), draw(charts, drawn, signal)]);
      main.dataset.drawn = shownRows = header.dataset.rows;
    }
    return active ? 500 : 1500;
  });
}
