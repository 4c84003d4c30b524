// Chooses the page from the address, and handles the buttons that any page may have.

import { showComposer } from "./composer.js";
import { showDataset, showDatasets } from "./datasets.js";
import { calm, complain, fill, poll } from "./page.js";
import { download, request } from "./server.js";
import { showStudy } from "./study.js";

let visit = new AbortController();

function route() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const main = document.createElement("main");
  document.querySelector("main").replaceWith(main);
  document.querySelector("#vg-tooltip-element")?.classList.remove("visible");
  document.title = "dropstudy";
  calm();
  const [path, query = ""] = location.hash.slice(1).split("?");
  const id = /^\/studies\/(\w+)$/.exec(path)?.[1];
  const dataset = /^\/datasets\/(\w[\w.-]*)$/.exec(path)?.[1];
  if (id) showStudy(main, id, signal);
  else if (dataset) showDataset(main, dataset, signal).catch(complain);
  else if (path === "/datasets") showDatasets(main, signal).catch(complain);
  else if (path === "/new") showComposer(main, query, signal).catch(complain);
  else poll(signal, () => fill(main, `ui/studies?${query}`, { signal }).then(() => 1500));
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-post], [data-download]");
  if (button && !button.hasAttribute("aria-busy")) {
    calm();
    button.setAttribute("aria-busy", "true");
    const { post, download: url } = button.dataset;
    await (post ? request(post, { method: "POST" }) : download(url)).catch(complain);
    button.removeAttribute("aria-busy");
  }
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (button || !menu.contains(target)) menu.open = false;
  }
});

addEventListener("hashchange", route);
route();
