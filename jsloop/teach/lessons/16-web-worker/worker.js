self.onmessage = (event) => {
  let total = 0;
  for (const n of event.data) total += n * n;
  self.postMessage(total);
};
