function spin(count) {
  if (count === 1 || count === 10) {
    console.log(`microtask ${count}`);
  }
  queueMicrotask(() => spin(count + 1));
}

setTimeout(() => console.log("timer"), 0);
requestAnimationFrame(() => console.log("frame"));
queueMicrotask(() => spin(1));
console.log("end");
