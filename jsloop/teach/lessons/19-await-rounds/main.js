function count(n) {
  console.log("round", n);
  if (n < 3) queueMicrotask(() => count(n + 1));
}

async function promised() {
  return Promise.resolve(1);
}

async function awaited() {
  return await Promise.resolve(1);
}

async function plain() {
  return 1;
}

queueMicrotask(() => count(1));
promised().then(() => console.log("promised"));
awaited().then(() => console.log("awaited"));
plain().then(() => console.log("plain"));
