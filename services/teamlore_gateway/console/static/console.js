// Keyboard, bulk selection and refreshing. Every page also works without it.
const proposals = [...document.querySelectorAll(".proposal")];

function move(step) {
  const at = proposals.indexOf(document.activeElement.closest(".proposal"));
  proposals[at < 0 ? 0 : at + step]?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const proposal = target.closest(".proposal");
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    const isSending = key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat;
    if (isSending) target.form?.querySelector("button").click();
    if (key === "Escape" && proposal) {
      target.closest("details").open = false;
      proposal.focus();
    }
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
  // A key that is held down must not decide proposal after proposal.
  const within = key === "/" ? document : !event.repeat && proposal;
  const control = within && within.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (control) {
    event.preventDefault();
    control.focus();
    control.click();
  }
});

document.addEventListener("toggle", ({ target }) => {
  if (target.open) target.querySelector("textarea, input:not([type=hidden])")?.focus();
}, true);

document.querySelector("[data-select-all]")?.addEventListener("change", ({ target }) => {
  for (const box of document.querySelectorAll("[form=bulk]")) box.checked = target.checked;
});

// The second click of a double click may land on the next page, where another proposal has the
// same button in the same place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.form?.method === "post") event.preventDefault();
});

// After a decision, go on with the proposal that took its place.
for (const [place, proposal] of proposals.entries()) {
  proposal.addEventListener("submit", () => sessionStorage.setItem("place", place));
}
const place = sessionStorage.getItem("place");
sessionStorage.removeItem("place");
// An edit that got a warning comes back with its editor open.
const openEditor = document.querySelector(".proposal [open] textarea");
if (openEditor) openEditor.focus();
else if (place !== null) (proposals[place] ?? proposals.at(-1))?.focus();

// A page with parts that are marked `data-live` fetches itself again, and swaps them by their ids.
const REFRESH_MS = 5_000;
const notRefreshed = document.querySelector("[data-not-refreshed]");
let isRefreshing = false;

function isInUse(part) {
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(part, true)) return true;
  if (part.contains(document.activeElement) || part.querySelector("button:hover")) return true;
  return [...part.querySelectorAll("input")].some((input) => input.value !== input.defaultValue);
}

function swapParts(freshPage) {
  // Outer parts come first. If one is in use, those inside it may still be swapped.
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = freshPage.getElementById(part.id);
    if (fresh && !part.isEqualNode(fresh) && !isInUse(part)) part.replaceWith(fresh);
  }
}

async function refresh() {
  // A hidden tab asks for nothing, so that an idle embedded gateway can leave.
  if (document.hidden || isRefreshing) return;
  isRefreshing = true;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
    if (reply.ok) swapParts(new DOMParser().parseFromString(await reply.text(), "text/html"));
    notRefreshed.hidden = reply.ok;
  } catch {
    notRefreshed.hidden = false;
  }
  isRefreshing = false;
}

if (notRefreshed) {
  setInterval(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", refresh);
}

// The embedded gateway leaves when it is idle, and someone is looking at it.
setInterval(() => document.hidden || fetch("/healthz").catch(() => {}), 120_000);
