const {
  Worker, isMainThread, parentPort, workerData,
} = require("node:worker_threads");

if (isMainThread) {
  const shared = new SharedArrayBuffer(2);
  for (const me of [0, 1]) {
    const worker = new Worker(__filename, {
      workerData: [me, shared],
    });
    worker.on("message", (text) => console.log(text));
  }
  console.log("workers started");
} else {
  const [me, shared] = workerData;
  const flags = new Uint8Array(shared);
  Atomics.store(flags, me, 1);
  while (!Atomics.load(flags, 1 - me)) {}
  const text = `worker ${me} met worker ${1 - me}`;
  setTimeout(() => parentPort.postMessage(text), 0);
}
