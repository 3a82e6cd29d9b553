// The sentence, the phases, the call stack, the promises, the marks and how the run ended.

function showSentence(step) {
  const { sentence, race } = step;
  const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));
  byId("why").dataset.tone = toneOf(step);
  byId("sentence").replaceChildren(...withCode(sentence));
  byId("race").replaceChildren(...withCode(race));
  byId("race").hidden = !race;
  byId("why").scrollTop = 0;
}

function buildPhases() {
  const used = new Set(recording.steps.flatMap((step) => [step.phase, step.queue]));
  const inNode = recording.mode === "node";
  const always = inNode ? ["timers", "poll", "check", "close", "ticks"] : ["task", "frame", "idle"];
  const group = (className, title, names) =>
    element("ol", { className, title }, ...names.map((name) => element("li", { dataset: { tone: name } }, name)));
  const present = (...names) => names.filter((name) => always.includes(name) || used.has(name));
  const turn = inNode ? present("timers", "asyncio", "poll", "check", "close") : present("asyncio");
  byId("phases").append(
    group("", "Runs once, first", ["script"]),
    group("cycle", "One turn of the loop", [...turn, ...present("task", "frame", "idle")]),
    group("", "Run after every callback", [...present("ticks"), "microtasks"]),
  );
}

function showPhase(step) {
  for (const item of byId("phases").querySelectorAll("li")) {
    const name = item.dataset.tone;
    item.classList.toggle("around", name === step.phase);
    item.ariaCurrent = name === (isCheckpoint(step.queue) ? step.queue : step.phase);
  }
}

function showStack(step) {
  const tone = toneOf(step);
  const frames = step.stack.map((place) => chip(place.name, { tone }, placeLink(place)));
  if (step.inLibrary) frames.push(chip(step.callback, { tone }));
  if (step.callback && frames.length) frames[0].dataset.job = step.job;
  const isOrigin = step.kind === "exit" && recording.error && frames.length;
  byId("stack-title").textContent = isOrigin ? "Stack of the error" : "Call stack";
  if (frames.length === recording.deepestStack) frames.unshift(element("li", { className: "more" }, "Outer frames are not recorded"));
  byId("stack").replaceChildren(...frames);
  byId("stack").scrollTop = -byId("stack").scrollHeight;
}

// Rejected promises come first, so that no number of others can hide one.
function showPromises(index) {
  const stateOf = (promise) => (promise.settled > index ? "pending" : promise.state);
  const isNew = (promise) => promise.made === index || promise.settled === index;
  const made = recording.promises.filter((promise) => promise.made <= index);
  const rejected = made.filter((promise) => stateOf(promise) === "rejected");
  const promises = [...rejected, ...made.filter((promise) => stateOf(promise) !== "rejected")];
  const draw = (promise) => {
    const state = stateOf(promise);
    const tone = { pending: "", fulfilled: "check", rejected: "error" }[state];
    const hasValue = state !== "pending" && promise.value !== "None";
    const step = state === "pending" ? promise.made : promise.settled;
    const place = promise.place && element("span", { className: "place" }, where(promise.place));
    const row = chip(promise.label, { tone, step }, place, hasValue ? `${state}: ${promise.value}` : state);
    row.classList.toggle("new", isNew(promise));
    return row;
  };
  let wanted = index === last && rejected.length ? rejected.length - 1 : promises.findIndex(isNew);
  if (wanted < 0) wanted = (rejected.length || promises.length) - 1;
  const row = fillList(byId("promises"), promises, draw, wanted);
  if (row) reveal(row);
  byId("rejected").textContent = rejected.length ? `${formatCount(rejected.length)} rejected` : "";
}

function showMarks(index) {
  const marks = recording.marks.filter((mark) => mark.step <= index);
  const draw = ({ name, start, end, step }) => {
    const time = end === null ? `at ${formatTime(start)}` : `${formatTime(end - start)} from ${formatTime(start)}`;
    const row = chip(name, { tone: "", step }, time);
    row.classList.toggle("new", step === index);
    return row;
  };
  const row = fillList(byId("marks"), marks, draw, marks.length - 1);
  if (row) reveal(row);
}

function buildEnding() {
  const { error, neverRan } = recording;
  byId("error").textContent = error;
  byId("error-part").hidden = !error;
  byId("never-ran-part").hidden = !neverRan.length;
  byId("never-ran-count").textContent = formatCount(neverRan.reduce((sum, { count }) => sum + count, 0));
  const draw = ({ callback, place, count }) => chip(callback, { tone: "" }, count > 1 && `${formatCount(count)} times`, placeLink(place));
  fillList(byId("never-ran"), neverRan, draw);
  byId("to-ending").hidden = !hasFailed;
  byId("to-ending").textContent = recording.ending === "failed" ? "To the error" : "To the stop";
}

// At the last step of a run that was cut short, this takes the place of the queues.
function showEnding(index) {
  const isShown = index === last && Boolean(recording.error || recording.neverRan.length);
  byId("ending").hidden = !isShown;
  byId("queues").hidden = isShown;
  if (isShown) byId("ending").parentElement.scrollTop = byId("panels").scrollTop = 0;
}
