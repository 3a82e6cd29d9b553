// Showing a step, and playing from one to the next.

const SECONDS_PER_STEP = 1.6;
// A frame has no address that a reader could copy.
const hasAddress = window === top && location.protocol !== "about:";
const lanes = buildLanes();
let index = 0;
let playback = null;
let addressTimer;

function render() {
  const step = steps[index];
  byId("hint").hidden = index > 0;
  showSentence(step);
  showLine(step);
  showPhase(step);
  showEnding(index);
  showLanes(lanes, index, step);
  showStack(step);
  showPromises(index);
  showMarks(index);
  showConsole(index, toneOf(step));
  showSource(step);
  showHits();
  byId("scrubber").value = byId("step").value = index + 1;
  byId("time").textContent = formatTime(step.time);
  for (const id of ["back", "previous-callback"]) byId(id).ariaDisabled = index === 0;
  for (const id of ["forward", "next-callback"]) byId(id).ariaDisabled = index === last;
}

function show(target) {
  const previous = index;
  index = clamp(target, 0, last);
  for (const ghost of document.querySelectorAll(".ghost")) ghost.remove();
  const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches || (playback && byId("speed").value > 2);
  if (index === previous + 1 && !isCalm) withFlights(render);
  else render();
  clearTimeout(addressTimer); // browsers limit how often the address may change
  if (hasAddress) addressTimer = setTimeout(() => history.replaceState(null, "", `#step=${index + 1}`), 300);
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
