// The stacks and names that src/trace/render/html.c writes, and how a stack is shown.
/* global countText, pageData, percentText */
/* exported placeText, searchText, pathOf, unpackStacks, drawFacts, drawPath, drawRowStacks */
"use strict";

// In a watch, a stack ends in the thread's state, and one of its frames has its line under it.
const UNKNOWN_STATE = "<unknown>";
const SAMPLED_LINE = /^line \d+$/;

/** `dir/file.py:12 f`, or the short name of what is no frame. */
function placeText(name) {
  return name.file ? `${name.file}:${name.line} ${name.function}` : name.short_name;
}

/** Every way in which the page writes a name, so that a search finds any of them. */
function searchText(name) {
  const inFinding = name.file ? `(${name.file}:${name.line})` : "";
  return `${name.name}\n${placeText(name)}\n${inFinding}`;
}

/** The names of a stack, the outermost first. */
function pathOf(innermost) {
  const path = [];
  for (let level = innermost; level; level = pageData.levels[level - 1][0]) {
    path.push(pageData.names[pageData.levels[level - 1][1]]);
  }
  return path.reverse();
}

function unpackStacks(stacks) {
  return stacks.map(([innermost, ns]) => ({ ns, path: pathOf(innermost) }));
}

/** Pairs of a title and a text, in full, so that they can be read on a phone, and copied. */
function drawFacts(parent, facts) {
  const pairs = parent.append("dl").selectAll("div").data(facts.filter(([, text]) => text))
    .join("div");
  pairs.append("dt").attr("class", "hint").text(([title]) => title);
  pairs.append("dd").text(([, text]) => text);
}

/** The innermost level comes first. Libraries' frames wait behind a button. */
function drawPath(parent, wholePath, markedName) {
  const path = wholePath.filter((name) => name.name !== UNKNOWN_STATE);
  const isFolded = (name) => name.is_library && name.name !== markedName && name !== path.at(-1) &&
    !SAMPLED_LINE.test(name.name);
  const list = parent.append("ol").attr("class", "stack");
  const fill = (names) => list.selectAll("li").data([...names].reverse()).join("li")
    .classed("hint", (name) => name.is_library)
    .classed("marked", (name) => name.name === markedName).text((name) => name.name);
  fill(path.filter((name) => !isFolded(name)));
  const folded = path.filter(isFolded).length;
  if (folded) {
    const button = parent.append("button").text(`Show libraries' frames (${folded})`);
    button.on("click", () => {
      fill(path);
      list.attr("tabindex", -1).node().focus();
      button.remove();
    });
  }
}

/** A row has `count` stacks, of which the page has the costliest. Only the first starts open. */
function drawRowStacks(parent, [count, rowNs, packed], markedName, noun = "stack") {
  unpackStacks(packed).forEach(({ path, ns }, i) => {
    const place = ["The costliest", "The second", "The third"][i];
    const which = count > 1 ? `${place} of ${countText(count)} ${noun}s` : `Its ${noun}`;
    const details = parent.append("details").property("open", i === 0);
    details.append("summary").attr("class", "hint")
      .text(`${which}, with ${percentText(ns, rowNs, 0)} of this time, innermost first`);
    drawPath(details, path, markedName);
  });
}
