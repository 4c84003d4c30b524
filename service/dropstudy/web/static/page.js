// Puts the server's HTML on the page. Templates escape every value, and the page's policy forbids inline scripts.

import { request } from "./server.js";

const notice = document.querySelector("#notice");

export function complain(error) {
  if (error.name === "AbortError") return;
  notice.textContent = error.message;
  notice.hidden = false;
}

export function calm() {
  notice.hidden = true;
}

notice.addEventListener("click", calm);

export async function fill(element, url, options) {
  const template = document.createElement("template");
  template.innerHTML = await (await request(url, options)).text();
  for (const time of template.content.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
  patchChildren(element, template.content);
}

// Changes only what differs, so that an update takes away no focus, selection, open menu or click in progress.
function patchChildren(old, fresh) {
  const nodes = [...fresh.childNodes];
  while (old.childNodes.length > nodes.length) old.lastChild.remove();
  nodes.forEach((node, index) => {
    const current = old.childNodes[index];
    if (!current) old.append(node);
    else if (current.nodeName !== node.nodeName || current.id !== node.id) current.replaceWith(node);
    else if (node.nodeType === Node.ELEMENT_NODE) patchElement(current, node);
    else if (current.nodeValue !== node.nodeValue) current.nodeValue = node.nodeValue;
  });
}

function patchElement(old, fresh) {
  if ("spec" in fresh.dataset && "spec" in old.dataset) {
    old.dataset.spec = fresh.dataset.spec; // Its children are Vega's.
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "aria-busy") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Repeats `step`, which gives the milliseconds to wait, until the page is left. A hidden tab asks for nothing.
export async function poll(signal, step) {
  let failed = false;
  while (!signal.aborted) {
    try {
      const wait = await step();
      if (failed) calm();
      failed = false;
      await pause(wait);
    } catch (error) {
      complain(error);
      failed = true;
      await pause(2000);
    }
    while (document.hidden && !signal.aborted) await pause(500);
  }
}
