const start = performance.now();

function report() {
  const late = performance.now() - start >= 200;
  console.log("timer:", late ? "late" : "on time");
}

setTimeout(report, 0);
console.log("busy");
while (performance.now() - start < 200) {}
console.log("done");
