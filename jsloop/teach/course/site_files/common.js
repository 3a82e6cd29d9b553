// What all the site's pages use.
"use strict";

const $ = (selector) => document.querySelector(selector);

function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

function sentence(text) {
  return text.split("`").map((part, index) => (index % 2 ? element("code", part) : part));
}

// Several courses may share a host, and with it the browser's storage.
const STORAGE_PREFIX = `jsloop ${new URL(".", document.currentScript.src).pathname} `;

function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_PREFIX + key));
  } catch {
    return null; // the browser refuses storage
  }
}

// Returns whether the browser kept it. Null forgets.
function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(STORAGE_PREFIX + key);
    else localStorage.setItem(STORAGE_PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
