setTimeout(() => console.log("timer"), 0);
setImmediate(() => console.log("immediate"));
Promise.resolve().then(() => console.log("then"));
process.nextTick(() => console.log("tick"));
queueMicrotask(() => console.log("microtask"));
