// How far a learner has got with each lesson, kept in their browser.
"use strict";

const STATES = ["tried", "read", "solved"]; // a lesson only moves to the right

// Firefox gives each page on the disk a storage of its own, but lets them share cookies.
// Chromium does the opposite. On a web host no cookie is ever set.
const USES_COOKIES = location.protocol === "file:" && keepsCookies();
const YEAR = 365 * 24 * 60 * 60; // seconds

function keepsCookies() {
  document.cookie = "jsloop=1; path=/";
  return document.cookie.includes("jsloop=1");
}

const cookieOf = (lesson) => `${encodeURIComponent(STORAGE_PREFIX + lesson)}=`;

function progressOf(lesson) {
  if (!USES_COOKIES) return recall(`progress ${lesson}`);
  return STATES.find((state) => document.cookie.split("; ").includes(cookieOf(lesson) + state));
}

// Null forgets.
function setProgress(lesson, state) {
  if (USES_COOKIES) document.cookie = `${cookieOf(lesson)}${state}; path=/; max-age=${state ? YEAR : 0}`;
  else remember(`progress ${lesson}`, state);
}

function noteProgress(state) {
  const { lesson } = $("main").dataset;
  if (STATES.indexOf(state) > STATES.indexOf(progressOf(lesson))) setProgress(lesson, state);
}
