const frames = new Set();
let x = 0;

function move(timestamp) {
  frames.add(timestamp);
  x += 10;
  console.log(`frame ${frames.size}: box at ${x}`);
  if (x < 30) requestAnimationFrame(move);
}

requestAnimationFrame(move);
requestAnimationFrame(() => console.log("shadow"));
console.log("end");
