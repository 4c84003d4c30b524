// Talks to the server. The token travels only in a header, so no cookie, address or log holds it.

const dialog = document.querySelector("#unlock");
let unlocking = null;

// Every request that is refused waits for the same answer.
function askForToken(refused) {
  unlocking ??= new Promise((resolve) => {
    dialog.querySelector(".problem").hidden = !refused;
    dialog.onclose = () => {
      const form = dialog.querySelector("form");
      sessionStorage.setItem("token", form.elements.token.value.trim());
      form.reset();
      unlocking = null;
      resolve();
    };
    dialog.showModal();
  });
  return unlocking;
}

// A header holds bytes, and the server compares them with the token's UTF-8.
const bearer = (token) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;

export async function request(url, options = {}) {
  while ("locked" in document.body.dataset && !sessionStorage.getItem("token")) await askForToken(false);
  const token = sessionStorage.getItem("token");
  const response = await fetch(url, { ...options, headers: token ? { Authorization: bearer(token) } : {} }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
  if (response.status === 401) {
    if (token === sessionStorage.getItem("token")) await askForToken(Boolean(token));
    return request(url, options);
  }
  if (!response.ok) {
    const problem = await response.json().catch(() => ({}));
    throw new Error(problem.detail ?? `The server answered ${response.status}.`);
  }
  return response;
}

export async function download(url) {
  const response = await request(url);
  const link = document.createElement("a");
  link.download = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition"))?.[1] ?? "download";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
