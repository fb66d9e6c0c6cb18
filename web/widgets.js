// What the parts of the page share: units, the state in the address, switches and search boxes.
// Names come from a trace, so they enter the page only through text() and attr().
/* exported timeText, percentText, countText, address, addWarnings, addSection, addSwitch */
/* exported addSearch, hasWords, onKeys, onResize */
"use strict";

function timeText(ns) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];
  const rounded = Number(ns.toPrecision(3));
  const [size, unit] = units.find(([least]) => Math.abs(rounded) >= least) || [1, "ns"];
  return `${Number((rounded / size).toPrecision(3))} ${unit}`;
}

function percentText(part, whole, digits = 1) {
  return `${((100 * part) / (whole || 1)).toFixed(digits)}%`;
}

function countText(count) {
  return count.toLocaleString("en", { maximumFractionDigits: 2 });
}

/** What the reader has chosen stands after the `#`, so that a view can be pointed out. */
const address = {
  state: new URLSearchParams(location.hash.slice(1)),
  get(key) {
    return this.state.get(key);
  },
  set(key, value) {
    if (value === null || value === "") {
      this.state.delete(key);
    } else {
      this.state.set(key, value);
    }
    try {
      history.replaceState(null, "", `#${this.state}`);
    } catch {
      // A preview in a sandboxed frame has no address of its own.
    }
  },
};

function addWarnings(parent, texts) {
  for (const text of texts) {
    parent.append("p").attr("class", "warning").text(text);
  }
}

/** Returns the section and its header. */
function addSection(parent, id, title) {
  const section = parent.append("section").attr("id", id);
  const header = section.append("header");
  header.append("h2").text(title);
  return [section, header];
}

/**
 * A button for each choice, by its `title`, with a label before each new `group`. It calls `show`
 * at once and after each click. The address keeps the choice under `name`; `first` is the default.
 */
function addSwitch(parent, name, choices, first, show) {
  const key = name.toLowerCase();
  const groups = parent.append("div").attr("class", "switch").attr("role", "group")
    .attr("aria-label", name)
    .selectAll("div").data(d3.group(choices, (choice) => choice.group)).join("div");
  groups.filter(([group]) => group).append("span").attr("class", "hint").text(([group]) => group);
  const buttons = groups.selectAll("button").data(([, members]) => members).join("button")
    .text((choice) => choice.title);
  const idOf = (choice) => choice.id || choice.title;
  function choose(chosen) {
    buttons.attr("aria-pressed", (choice) => choice === chosen);
    show(chosen);
  }
  buttons.on("click", (_, choice) => {
    address.set(key, idOf(choice));
    choose(choice);
  });
  choose(choices.find((choice) => idOf(choice) === address.get(key)) || first);
}

/** The address keeps its text under `key`. Returns a function that gives its words. */
function addSearch(parent, name, key, changed) {
  const input = parent.append("input").attr("type", "search").attr("placeholder", name)
    .attr("aria-label", name).property("value", address.get(key) || "")
    .on("input", () => {
      address.set(key, input.property("value"));
      changed();
    });
  return () => input.property("value").toLowerCase().split(/\s+/).filter(Boolean);
}

function hasWords(text, words) {
  const lower = text.toLowerCase();
  return words.every((word) => lower.includes(word));
}

/** Makes the elements reachable by Tab. `actions` has a function of the datum for each key. */
function onKeys(elements, label, actions) {
  elements.attr("tabindex", 0).attr("role", "application").attr("aria-label", label)
    .on("keydown", (event, datum) => {
      if (event.key in actions && !(event.altKey || event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        actions[event.key](datum);
      }
    });
}

/** Calls `redraw` when the element's width changes, as when a phone is turned. */
function onResize(element, redraw) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth && width !== element.clientWidth) {
      width = element.clientWidth;
      requestAnimationFrame(redraw);
    }
  }).observe(element);
}
