// Collects a guess as a string of letters. The page holds every first mistake, ready explained.
"use strict";

const { end, praise, mistakes } = JSON.parse($("#quiz-data").textContent);
const choices = new Map([...$("#choices").children].map((button) => [button.value, button]));
let guess = "";

function setGuess(letters) {
  guess = letters;
  const lines = [...guess].map((letter) => choices.get(letter).lastChild.cloneNode(true));
  $("#guess").replaceChildren(...lines.map((line) => element("li", line)));
  $("#verdict").replaceChildren();
  for (const [letter, button] of choices) button.classList.toggle("used", guess.includes(letter));
  for (const button of $(".actions").children) button.disabled = !guess;
}

function firstMistake() {
  const beginnings = [...guess, end].map((_, index) => (guess + end).slice(0, index + 1));
  return mistakes[beginnings.find((each) => Object.hasOwn(mistakes, each))];
}

// Each order of a race has a recording of its own.
function openViewerAt(order, step) {
  const address = `viewer${order ? `-${order + 1}` : ""}.html${step ? `#step=${step}` : ""}`;
  $("#full-size").href = address;
  // A fresh frame, since steering the old one would fill the browser's history.
  $("iframe").replaceWith(Object.assign($("iframe").cloneNode(), { src: address }));
}

function check() {
  const mistake = firstMistake();
  const [position, summary, reasons, order, step] = mistake ?? [guess.length, "", [], 0, 0];
  [...$("#guess").children].forEach((line, index) => {
    line.className = index < position ? "right" : index === position ? "wrong" : "";
  });
  $("#verdict").className = mistake ? "wrong" : "right";
  $("#verdict").replaceChildren(
    element("h3", mistake ? `Not quite. ${summary}` : praise),
    ...reasons.map(([line, verdict, why]) =>
      element("p", element("b", `"${line}" ${verdict}. `), ...sentence(why)),
    ),
  );
  openViewerAt(order, step);
  noteProgress(mistake ? "tried" : "solved");
  $("#answer").open = true;
  $("#verdict").scrollIntoView({ block: "nearest" });
}

for (const [letter, button] of choices) button.onclick = () => setGuess(guess + letter);
$("#check").onclick = check;
$("#undo").onclick = () => setGuess(guess.slice(0, -1));
$("#clear").onclick = () => setGuess("");

// Enter presses a button that Tab has reached. One that was clicked lets go, so that Enter checks.
$("#quiz").addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typed = event.key === "Backspace" ? $("#undo") : choices.get(event.key.toLowerCase());
  if (typed) {
    document.activeElement.blur();
    typed.click();
  } else if (event.key === "Enter" && !event.target.closest("a, button, summary")) {
    $("#check").click();
  }
});

setGuess("");
$("#quiz").hidden = false;
