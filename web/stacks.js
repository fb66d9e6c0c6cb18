// The stacks and names that src/trace/render/html.c writes, and the stack under a table's row.
/* global timeText */
/* exported placeText, unpackStacks, drawStack */
"use strict";

/** `dir/file.py:12 f`, or the short name of what is no frame. */
function placeText(name) {
  return name.file ? `${name.file}:${name.line} ${name.function}` : name.short_name;
}

/** Gives each stack its time and its names, the outermost first. */
function unpackStacks({ levels, names }, stacks) {
  return stacks.map(([innermost, ns]) => {
    const path = [];
    for (let level = innermost; level; level = levels[level - 1][0]) {
      path.push(names[levels[level - 1][1]]);
    }
    return { ns, path: path.reverse() };
  });
}

/** Draws the costliest of a row's stacks, with the innermost level first. */
function drawStack(parent, stacks, isMarked) {
  if (!stacks.length) {
    parent.append("p").attr("class", "hint").text("No stack has the name of this row.");
    return;
  }
  const { path, ns } = d3.greatest(stacks, (stack) => stack.ns);
  const which = stacks.length > 1 ? `The costliest of ${stacks.length} stacks` : "Its stack";
  parent.append("p").attr("class", "hint").text(`${which} (${timeText(ns)}), innermost first:`);
  parent.append("ol").attr("class", "stack").selectAll("li").data([...path].reverse()).join("li")
    .classed("hint", (name) => name.is_library).classed("marked", isMarked)
    .text((name) => (name.kind === "kernel" ? name.short_name : name.name));
}
