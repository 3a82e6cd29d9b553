// Runs the jobs on standard input one after another, and prints each one's lines.
// Each starts from `beforeExit`, which enters the loop as a main script does, and ends at the next.

const fs = require("fs");
const globals = {
  fs,
  __filename,
  EventEmitter: require("events"),
  sleep: require("timers/promises").setTimeout,
};
const sleeper = new Int32Array(new SharedArrayBuffer(4));
const spin = milliseconds => Atomics.wait(sleeper, 0, 0, milliseconds);
const REPORTS = ["uncaughtException", "unhandledRejection", "rejectionHandled"];

function* runAll(jobs) {
  const orders = [];
  for (const job of jobs) {
    setImmediate(() => {}); // or a program of microtasks alone would get no `beforeExit`
    const recording = startRecording(job, spin, globals);
    yield;
    orders.push(recording.lines.join(" "));
    if (job.mayLeaveTimers) {
      silence(recording, job, globals.sleep);
      yield;
    }
    for (const event of REPORTS) process.removeAllListeners(event);
  }
  console.log(JSON.stringify(orders));
}

const steps = runAll(JSON.parse(fs.readFileSync(0, "utf8")));
process.on("beforeExit", () => steps.next());
