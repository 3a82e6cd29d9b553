function microtask() {
  console.log("microtask");
  process.nextTick(console.log, "microtask's tick");
}

function tick() {
  console.log("tick");
  queueMicrotask(() => {
    console.log("tick's microtask");
  });
}

queueMicrotask(microtask);
process.nextTick(tick);
process.nextTick(() => console.log("second tick"));
