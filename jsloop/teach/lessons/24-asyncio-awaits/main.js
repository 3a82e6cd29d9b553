function helper() {}

function microtask(n) {
  console.log("microtask", n);
  if (n < 3) queueMicrotask(() => microtask(n + 1));
}

async function main() {
  helper();
  console.log("after coroutine");
  await Promise.resolve();
  console.log("after promise");
  await new Promise(setImmediate);
  console.log("after sleep");
}

queueMicrotask(() => microtask(1));
main();
