const numbers = Array(1_000_000).fill(1);
let done = 0;

function double(count) {
  for (const end = done + count; done < end; done++) {
    numbers[done] *= 2;
  }
  return done < numbers.length;
}

function byTimer() {
  if (double(50_000)) {
    setTimeout(byTimer, 0);
  } else {
    console.log("timers: last is", numbers.at(-1));
    done = 0;
    requestAnimationFrame(byFrame);
  }
}

function byFrame() {
  if (double(250_000)) requestAnimationFrame(byFrame);
  console.log(`frames: ${done / 10_000}%`);
}

byTimer();
setTimeout(() => {
  console.log(`other work, ${done} done`);
}, 0);
