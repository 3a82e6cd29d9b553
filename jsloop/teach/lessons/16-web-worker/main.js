const worker = new Worker("worker.js");

worker.onmessage = (event) => {
  console.log("sum of squares:", event.data);
  worker.terminate();
};

const numbers = Array(1_000_000).fill(3);
worker.postMessage(numbers);
numbers.fill(0);
console.log("parent carries on");
