// Runs jobs in a page, one after another, and gives each one's lines.

const REPORTS = {
  uncaughtException: "error",
  unhandledRejection: "unhandledrejection",
  rejectionHandled: "rejectionhandled",
};

function spin(milliseconds) {
  for (const end = performance.now() + milliseconds; performance.now() < end; );
}

// After some programs Chromium starts no idle period until it has drawn a frame.
async function idleTime() {
  const nudge = setInterval(requestAnimationFrame, 200, () => {});
  await new Promise(ok => requestIdleCallback(ok));
  clearInterval(nudge);
}

// Ends behind whatever the program may still have queued, and takes no place among its tasks.
async function pause(job, delay) {
  await scheduler.postTask(() => {}, { priority: "background", delay });
  if (job.js.includes("requestAnimationFrame")) await new Promise(requestAnimationFrame);
  if (job.js.includes("requestIdleCallback")) await idleTime();
  await scheduler.postTask(() => {}, { priority: "background" });
}

// A message's task has no timer nesting and no priority for the program to inherit.
function inFreshTask(callback) {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise(resolve => {
    port1.onmessage = () => {
      port1.close();
      resolve(callback());
    };
  });
}

async function runAll(jobs) {
  const orders = [];
  for (const job of jobs) {
    const end = new AbortController();
    const process = {
      on(name, listener) {
        const hear = event => (event.preventDefault(), listener(event.error ?? event.reason));
        addEventListener(REPORTS[name], hear, { signal: end.signal });
      },
    };
    // Chromium ends some delays on a grid of 8 ms, so a program has to start anywhere on it.
    if (job.longestDelay) await new Promise(ok => setTimeout(ok, Math.random() * 8));
    const recording = await inFreshTask(() => startRecording(job, spin, { process }));
    await silence(recording, job, delay => pause(job, delay));
    end.abort();
    orders.push(recording.lines.join(" "));
  }
  return orders;
}
