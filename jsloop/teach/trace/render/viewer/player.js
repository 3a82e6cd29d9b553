// Moving through the steps: buttons, keys, the scrubber, playback and the address.

const SECONDS_PER_STEP = 1.6;
const { steps } = recording;
const last = steps.length - 1;
const lanes = buildLanes();
let index = 0;
let playback = null;
let addressTimer;

function render() {
  const step = steps[index];
  showSentence(step);
  showPhase(step);
  showLanes(lanes, index, step);
  showSource(step);
  showStack(step);
  showPromises(index);
  showConsole(index, toneOf(step));
  byId("hint").hidden = index > 0;
  byId("scrubber").value = index + 1;
  byId("step").textContent = `Step ${(index + 1).toLocaleString("en")} of ${steps.length.toLocaleString("en")}`;
  byId("time").textContent = formatTime(step.time);
  for (const id of ["back", "previous-callback"]) byId(id).ariaDisabled = index === 0;
  for (const id of ["forward", "next-callback"]) byId(id).ariaDisabled = index === last;
}

function show(target) {
  const previous = index;
  index = Math.max(0, Math.min(last, target));
  for (const ghost of document.querySelectorAll(".ghost")) ghost.remove();
  const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches || (playback && byId("speed").value > 2);
  if (index === previous + 1 && !isCalm) withFlights(render);
  else render();
  clearTimeout(addressTimer); // browsers limit how often the address may change
  if (window === top) addressTimer = setTimeout(() => history.replaceState(null, "", `#step=${index + 1}`), 300);
}

function goTo(target) {
  setPlaying(false);
  show(target);
}

function setPlaying(isPlaying) {
  cancelAnimationFrame(playback);
  playback = null;
  byId("play").ariaLabel = isPlaying ? "Pause" : "Play";
  byId("play").querySelector("use").setAttribute("href", isPlaying ? "#i-pause" : "#i-play");
  if (!isPlaying) return;
  if (index === last) show(0);
  let progress = 0.7;
  let before;
  playback = requestAnimationFrame(function advance(now) {
    const seconds = Math.min(0.1, (now - (before ?? now)) / 1000); // a hidden tab gets no frames
    before = now;
    progress += (seconds * byId("speed").value) / SECONDS_PER_STEP;
    if (progress >= 1) show(index + Math.floor(progress));
    progress %= 1;
    if (index === last) setPlaying(false);
    else playback = requestAnimationFrame(advance);
  });
}

// The whole run as a strip of its callbacks' colours, under the scrubber.
function drawOverview() {
  const canvas = byId("overview");
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const pen = canvas.getContext("2d");
  const colours = new Map();
  for (const tone of new Set(steps.map(toneOf))) {
    const probe = element("i", { style: `color: var(${tone ? "--tone" : "--edge"})`, dataset: { tone } });
    colours.set(tone, getComputedStyle(canvas.appendChild(probe)).color);
    probe.remove();
  }
  for (let x = 0, previous; x < width; x++) {
    const step = steps[Math.round((x / width) * last)];
    pen.fillStyle = colours.get(toneOf(step));
    pen.globalAlpha = step.kind === "start" && step !== previous && width > 4 * last ? 0 : 0.75;
    pen.fillRect(x, 0, 1, canvas.height);
    previous = step;
  }
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : darkSystem.matches;
  root.dataset.theme = isDark ? "light" : "dark";
  drawOverview();
}

function followAddress() {
  goTo(Number(location.hash.match(/step=(\d+)/)?.[1] ?? 1) - 1);
}

function goToLine(line) {
  const isThere = ({ place }) => place?.file === shownFile && place.line === line;
  const later = steps.findIndex((step, i) => i > index && isThere(step));
  const found = later >= 0 ? later : steps.findIndex(isThere);
  if (found >= 0) goTo(found);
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
  [null, ["End"], () => goTo(last)],
];

for (const [id, , act] of ACTIONS) byId(id)?.addEventListener("click", act);
addEventListener("keydown", (event) => {
  const action = ACTIONS.find(([, keys]) => keys.includes(event.key));
  const isForSpeed = event.target.id === "speed" && !/Left|Right/.test(event.key);
  if (!action || isForSpeed || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action[2]();
});
byId("scrubber").max = steps.length;
byId("scrubber").addEventListener("input", ({ target }) => goTo(target.value - 1));
byId("speed").addEventListener("change", ({ target }) => target.blur());
byId("console").addEventListener("click", ({ target }) => {
  if (target.dataset.step && getSelection().isCollapsed) goTo(Number(target.dataset.step));
});
byId("source").addEventListener("click", ({ target }) => {
  if (getSelection().isCollapsed) goToLine(target.closest("li")?.value);
});
addEventListener("hashchange", followAddress);

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
darkSystem.addEventListener("change", drawOverview);
new ResizeObserver(drawOverview).observe(byId("overview"));

byId("engine").textContent = `${recording.mode === "node" ? "Node's" : "The browser's"} order${recording.isVirtual ? ", virtual time" : ""}`;
byId("promise-panel").hidden = !recording.promises.length;
byId("promises").style.setProperty("--rows", Math.min(recording.promises.length, 4));
buildPhases();
followAddress();
