// The buttons, the keys and the address, and the start of it all.

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const SCROLL_KEYS = ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End", " "];

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : darkSystem.matches;
  root.dataset.theme = isDark ? "light" : "dark";
  drawOverview();
}

function followAddress() {
  goTo(Number(location.hash.match(/step=(\d+)/)?.[1] ?? recording.firstStep) - 1);
}

function goToLine(line) {
  const isThere = ({ place }) => place?.file === shownFile && place.line === line;
  const later = steps.findIndex((step, i) => i > index && isThere(step));
  const found = later >= 0 ? later : steps.findIndex(isThere);
  if (found >= 0) goTo(found);
}

function typeIn(id) {
  setPlaying(false);
  byId(id).focus();
  byId(id).select();
}

const isStart = (step) => step.kind === "start" || step.kind === "exit";
const ACTIONS = [
  ["back", ["ArrowLeft", "PageUp"], () => goTo(index - 1)], // a presenter's clicker sends the page keys
  ["forward", ["ArrowRight", "PageDown"], () => goTo(index + 1)],
  ["previous-callback", ["ArrowUp"], () => goTo(steps.findLastIndex((step, i) => i < index && isStart(step)))],
  ["next-callback", ["ArrowDown"], () => goTo(steps.findIndex((step, i) => i === last || (i > index && isStart(step))))],
  ["play", [" "], () => setPlaying(!playback)],
  ["theme", ["t", "T"], switchTheme],
  [null, ["Home"], () => goTo(0)],
  ["to-ending", ["End"], () => goTo(last)],
  ["next-hit", ["n"], () => goTo(nextHit())],
  ["previous-hit", ["N"], () => goTo(previousHit())],
  [null, ["/"], () => typeIn("query")],
  [null, ["g", "G"], () => typeIn("step")],
];

// Whether the element that has the focus has a use of its own for a key.
function belongsTo(target, key) {
  if (target.matches("#query, #step")) return true;
  if (target.matches("select")) return SCROLL_KEYS.includes(key);
  if (target.matches("button") && key === " ") return true;
  const panel = target.closest("[tabindex]");
  return SCROLL_KEYS.includes(key) && panel?.scrollHeight > panel?.clientHeight + 1;
}

for (const [id, , act] of ACTIONS) byId(id)?.addEventListener("click", act);
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const action = ACTIONS.find(([, keys]) => keys.includes(key));
  if (key === "Escape") target.blur();
  if (!action || belongsTo(target, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action[2]();
});
byId("scrubber").addEventListener("input", ({ target }) => goTo(target.value - 1));
byId("step").addEventListener("focus", () => typeIn("step"));
byId("step").addEventListener("change", ({ target }) => goTo(target.value ? Math.round(target.value) - 1 : index));
byId("query").addEventListener("input", search);
byId("query").addEventListener("keydown", ({ key, shiftKey }) => {
  if (key === "Enter") goTo(shiftKey ? previousHit() : nextHit());
});
byId("panels").addEventListener("click", ({ target }) => {
  const [row, line] = [target.closest("[data-step]"), target.closest("#source li")];
  if (!getSelection().isCollapsed) return;
  if (row) goTo(Number(row.dataset.step));
  else if (line) goToLine(line.value);
});
addEventListener("hashchange", followAddress);
darkSystem.addEventListener("change", drawOverview);
new ResizeObserver(drawOverview).observe(byId("overview"));
// Turning a phone, or showing a frame that was hidden, must not lose the current line.
new ResizeObserver(() => markedLines.length && reveal(markedLines.at(-1))).observe(byId("source"));

byId("engine").textContent = `${recording.mode === "node" ? "Node's" : "The browser's"} order${recording.isVirtual ? ", virtual time" : ""}`;
byId("scrubber").max = byId("step").max = steps.length;
byId("step").style.setProperty("--digits", String(steps.length).length);
byId("step-count").textContent = formatCount(steps.length);
for (const name of ["promises", "marks"]) {
  byId(name).parentElement.hidden = !recording[name].length;
  byId(name).style.setProperty("--rows", Math.min(recording[name].length, 4));
}
buildPhases();
buildFileTabs();
buildEnding();
followAddress();
