// What both drivers give a program: `log`, which also injects the stalls, and `spin`.

function show(value) {
  if (value === undefined || typeof value === "number") return `${value ?? ""}`;
  if (Array.isArray(value)) return `[${value.map(show)}]`;
  if (value instanceof Error) return /^\d+$/.test(value.message) ? `!${value.message}` : "!";
  return value.status ? show(value.value ?? value.reason) : "?";
}

function startRecording(job, spin, globals) {
  const recording = { lines: [], lastAt: performance.now() };
  function log(number, value) {
    const shown = show(value);
    if (job.stalls[recording.lines.length]) spin(job.stalls[recording.lines.length]);
    recording.lines.push(shown ? `${number}:${shown}` : `${number}`);
    recording.lastAt = performance.now();
  }
  const main = new Function(...Object.keys(globals), `${job.js}; return main`);
  main(...Object.values(globals))(log, milliseconds => {
    spin(milliseconds);
    recording.lastAt = performance.now(); // the timers that follow start this late
  });
  return recording;
}

// Programs log in every callback, so one that outwaits its longest delay in silence has ended.
async function silence(recording, job, pause) {
  for (let count = -1; count !== recording.lines.length; ) {
    count = recording.lines.length;
    const remaining = recording.lastAt + job.longestDelay - performance.now();
    await pause(Math.ceil(Math.max(remaining, 0)) + 10);
  }
}
