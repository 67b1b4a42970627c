// Keyboard and bulk selection. Every page also works without it.
const proposals = [...document.querySelectorAll(".proposal")];

function move(step) {
  const at = proposals.indexOf(document.activeElement.closest(".proposal"));
  proposals[at < 0 ? 0 : at + step]?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const proposal = target.closest(".proposal");
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.querySelector("button").click();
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

// After a decision, go on with the proposal that took its place.
for (const [place, proposal] of proposals.entries()) {
  proposal.addEventListener("submit", () => sessionStorage.setItem("place", place));
}
const place = sessionStorage.getItem("place");
sessionStorage.removeItem("place");
if (place !== null) (proposals[place] ?? proposals.at(-1))?.focus();

// The embedded gateway leaves when it is idle, and someone is looking at it.
setInterval(() => document.hidden || fetch("/healthz").catch(() => {}), 120_000);
