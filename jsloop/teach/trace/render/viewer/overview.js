// The whole run as a strip of its callbacks' colours, with a tick above each error and each mark.

function drawOverview() {
  const canvas = byId("overview");
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const { height } = canvas;
  const pen = canvas.getContext("2d");
  const colours = new Map();
  for (const tone of new Set([...steps.map(toneOf), "error"])) {
    const probe = element("i", { style: `color: var(${tone ? "--tone" : "--edge"})`, dataset: { tone } });
    colours.set(tone, getComputedStyle(canvas.appendChild(probe)).color);
    probe.remove();
  }
  for (let x = 0, previous; x < width; x++) {
    const step = steps[Math.round((x / width) * last)];
    pen.fillStyle = colours.get(toneOf(step));
    pen.globalAlpha = step.kind === "start" && step !== previous && width > 4 * last ? 0 : 0.75;
    pen.fillRect(x, height / 4, 1, height / 2);
    previous = step;
  }
  const tick = (step, colour) => {
    const thickness = 4 * devicePixelRatio;
    Object.assign(pen, { fillStyle: colour, globalAlpha: 1 });
    pen.fillRect((step / last) * (width - thickness), 0, thickness, height / 4 - 1);
  };
  for (const { step } of recording.marks) tick(step, getComputedStyle(canvas).color);
  for (const { state, settled } of recording.promises) if (state === "rejected") tick(settled, colours.get("error"));
  steps.forEach((step, i) => isError(step) && tick(i, colours.get("error")));
}
