async function work(name) {
  console.log(name, "starts");
}

const forgotten = () => work("forgotten");
setImmediate(() => work("asyncio task"));
queueMicrotask(() => console.log("microtask"));
work("async function");
console.log("end");
