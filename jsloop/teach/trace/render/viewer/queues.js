// The queues, and the flight of a callback from one place to the next.

const CHIPS_IN_A_LANE = 8;
const FLIGHT_MS = 380;

// Panel, queue, label, colour, and the modes that show it even if nothing is ever in it.
const LANES = [
  ["ready", "ticks", "Next ticks", "ticks", "node"],
  ["ready", "microtasks", "Microtasks", "microtasks", "node browser"],
  ["ready", "due", "Due timers", "timers", "node"],
  ["ready", "asyncio", "asyncio's queue", "asyncio"],
  ["ready", "poll", "I/O, messages", "poll", "node"],
  ["ready", "check", "Immediates", "check", "node"],
  ["ready", "close", "Close callbacks", "close"],
  ["ready", "user-blocking", "User-blocking", "task"],
  ["ready", "user-visible", "Tasks", "task", "browser"],
  ["ready", "background", "Background", "task"],
  ["waiting", "timers", "Timers", "timers", "node browser"],
  ["waiting", "promise", "On a promise", "microtasks", "node browser"],
  ["waiting", "outside", "On I/O", "poll"],
  ["waiting", "frame", "Next frame", "frame", "browser"],
  ["waiting", "idle", "Idle time", "idle"],
];

function buildLanes() {
  return LANES.flatMap(([panel, queue, label, tone, modes = ""]) => {
    // What has yielded goes ahead of the other tasks of its priority.
    const stays = [`${queue} yield`, queue].flatMap((name) => recording.stays.filter((stay) => stay.queue === name));
    if (!stays.length && !modes.includes(recording.mode)) return [];
    if (queue === "timers") stays.sort((a, b) => a.due - b.due);
    if (queue === "close") stays.reverse().sort((a, b) => a.until - b.until); // each phase runs the newest first
    const [list, count] = [element("ol"), element("output", { ariaLive: "off" })];
    const row = element("div", { className: "lane", dataset: { queue, tone } }, element("h3", {}, label), list, count);
    byId(panel).append(row);
    return [{ stays, tone, row, list, count }];
  });
}

function showLanes(lanes, index, { time }) {
  for (const { stays, tone, row, list, count } of lanes) {
    const present = stays.filter((stay) => stay.since <= index && index < stay.until);
    const draw = ({ callback, api, place, due, job }) => {
      const left = due === null ? "" : due > time ? `in ${formatTime(due - time)}` : "due";
      const made = chip(callback, { tone, job }, left || (api === "await" ? "await" : ""));
      if (place) Object.assign(made, { title: `${api}, ${where(place)}`, onclick: () => showPlace(place) });
      return made;
    };
    fillList(list, present, draw, 0, CHIPS_IN_A_LANE);
    count.textContent = present.length ? formatCount(present.length) : "";
    row.classList.toggle("occupied", present.length > 0);
  }
}

const callbackChips = () => [...document.querySelectorAll("main [data-job]")];
const homeOf = (item) => item.parentElement;

// Calls `update`, and has each callback that it moved fly there from where it was.
function withFlights(update) {
  const before = new Map(callbackChips().map((item) => [item.dataset.job, [homeOf(item), item.getBoundingClientRect()]]));
  update();
  const line = document.querySelector("#source .current")?.getBoundingClientRect();
  for (const item of callbackChips()) {
    const [home, from = line] = before.get(item.dataset.job) ?? [];
    const to = item.getBoundingClientRect();
    const isInSight = item.contains(document.elementFromPoint(to.left + to.width / 2, to.top + to.height / 2));
    if (from && isInSight && home !== homeOf(item) && (home || homeOf(item).id !== "stack")) fly(item, from, to);
  }
}

function fly(item, from, to) {
  const ghost = item.cloneNode(true);
  ghost.classList.add("ghost");
  document.body.append(ghost);
  const at = ({ left, top }) => ({ left: `${left}px`, top: `${top}px`, width: `${to.width}px` });
  item.animate({ opacity: [0, 0] }, FLIGHT_MS);
  ghost.animate([at(from), at(to)], { duration: FLIGHT_MS, easing: "ease-in-out" }).onfinish = () => ghost.remove();
}
