// How far a learner has got with each lesson, kept in their browser.
"use strict";

const STATES = ["tried", "read", "solved"]; // a lesson only moves to the right

const progressOf = (lesson) => recall(`progress ${lesson}`);
const setProgress = (lesson, state) => remember(`progress ${lesson}`, state);

function noteProgress(state) {
  const { lesson } = $("main").dataset;
  if (STATES.indexOf(state) > STATES.indexOf(progressOf(lesson))) setProgress(lesson, state);
}
