// Finding steps by their sentence, their output, their line or the promise that they settle.

let hits = [];
let searchable;

function searchableTexts() {
  const texts = steps.map(({ sentence, place }) => `${sentence.replaceAll("`", "")}\n${place ? fileAndLine(place) : ""}\n`);
  for (const { pieces } of consoleLines) texts[pieces.findLast((piece) => piece.text)?.step ?? 0] += `${asSeen(pieces)}\n`;
  for (const { label, state, value, settled } of recording.promises) {
    if (settled <= last) texts[settled] += `${label} ${state}: ${value}\n`;
  }
  texts[last] += recording.error;
  return texts.map((text) => text.toLowerCase());
}

function search() {
  const query = byId("query").value.trim().toLowerCase();
  const wanted = /\.py:\d+$/.test(query) ? `${query}\n` : query; // line 6 is not line 60
  searchable ??= searchableTexts();
  hits = query ? [...searchable.keys()].filter((i) => searchable[i].includes(wanted)) : [];
  showHits();
}

function showHits() {
  const position = hits.indexOf(index) + 1;
  const count = `${position ? `${formatCount(position)} of ` : ""}${formatCount(hits.length)}`;
  byId("hits").textContent = byId("query").value.trim() && (position ? count : `${count} found`);
  byId("previous-hit").hidden = byId("next-hit").hidden = !hits.length;
}

// Both go round at the ends.
const nextHit = () => hits.find((hit) => hit > index) ?? hits[0] ?? index;
const previousHit = () => hits.findLast((hit) => hit < index) ?? hits.at(-1) ?? index;
