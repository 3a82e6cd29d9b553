// Making elements. Strings become text nodes, so nothing from a program is ever read as markup.

const FIRST_ROWS = 60;
const MORE_ROWS = 5000;

const byId = (id) => document.getElementById(id);
const formatCount = new Intl.NumberFormat("en").format;
const formatTime = (ms) => `${formatCount(ms < 100 ? Math.round(10 * ms) / 10 : Math.round(ms))} ms`;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

function element(tag, { dataset, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.dataset, dataset);
  made.append(...children);
  return made;
}

// A name with its notes. It wraps, since any part of a name may be what tells it from the next.
function chip(name, dataset, ...notes) {
  const parts = notes.filter(Boolean).map((note) => (note instanceof Node ? note : element("small", {}, note)));
  return element("li", { className: "chip", dataset }, element("code", {}, name), ...parts);
}

// Draws the items near the one at `around`, with buttons for the rest, and returns that one's row.
function fillList(list, items, draw, around = 0, size = FIRST_ROWS) {
  function fill(from, to) {
    const more = (count, word, ...range) => {
      const onclick = () => {
        const height = list.scrollHeight;
        fill(...range);
        if (range[0] < from) list.scrollTop += list.scrollHeight - height;
        list.closest("[tabindex]").focus({ preventScroll: true });
      };
      const button = element("button", { className: "link", onclick }, `${formatCount(count)} ${word}`);
      return count ? [element("li", { className: "more" }, button)] : [];
    };
    const rows = items.slice(from, to).map(draw);
    list.replaceChildren(...more(from, "earlier", Math.max(0, from - MORE_ROWS), to));
    for (const row of rows) list.append(row);
    list.append(...more(items.length - to, "more", from, Math.min(items.length, to + MORE_ROWS)));
    return rows[around - from];
  }
  const from = clamp(around - size / 2, 0, items.length - size);
  return fill(from, Math.min(items.length, from + size));
}

// Unlike `scrollIntoView`, this never moves a page that the viewer is embedded in.
function reveal(row) {
  const list = row.parentElement;
  const top = row.offsetTop - list.scrollTop;
  if (top >= 0 && top + row.offsetHeight <= list.clientHeight) return;
  list.scrollTop = row.offsetTop - Math.max(0, (list.clientHeight - row.offsetHeight) / 2);
}
