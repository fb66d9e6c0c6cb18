// Draws the timeline and the flame graph of each trace in an HTML report, from the JSON beside its
// tables. Names come from a trace, so they enter the page only through text() and attr().
"use strict";

const MODULE = "nn.Module: ";
const FRAME = /^(.*)\((\d+)\): (.*)$/;
const PLUMBING = [
  /(^|\/)(torch|triton|multiprocessing)\/.*\(\d+\): /,
  /^(contextlib|threading|runpy)\.py\(/,
  /^<.*>/, // Built-in functions, and code that has no file.
  /torchinductor|inductor_cache\/|torch_compile_cache\/|^## Call CompiledFxGraph /,
];
const COLOURS = {
  match: "#f0a3f5",
  work: "#f7b977",
  module: "#a9dcb4",
  frame: "#bcd6f2",
  other: "#e3e0d3",
};

function timeText(ns) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];
  const [size, unit] = units.find(([least]) => ns >= least) || [1, "ns"];
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

function shareText(part, whole) {
  return `${timeText(part)}, ${((100 * part) / whole).toFixed(1)}%`;
}

/** Each step is as wide as it lasts, and is filled to the share in which its work ran. */
function drawTimeline(parent, { steps, hasDevice }) {
  const HEIGHT = 48;
  const LINE = 20;
  const BASELINE = 14;
  const MOST_CAPTIONS = 25;
  const end = d3.max(steps, (step) => step.start + step.wall);
  const percent = (ns) => `${(100 * ns) / (end || 1)}%`;
  const filled = (step) => HEIGHT * Math.min(1, step.busy / (step.wall || 1));

  parent.append("h3").text("Steps");
  const legend = parent.append("p").attr("class", "legend");
  for (const stage of new Set(steps.map((step) => step.stage))) {
    legend.append("span").attr("class", stage).text(`\u25a0 ${stage}`);
  }
  const work = hasDevice ? "device busy" : "in operators";
  legend.append("span").attr("class", "hint")
    .text(`Width: how long the step lasts. Dark part: ${work}, as a share of that.`);

  const svg = parent.append("svg").attr("class", "timeline").attr("height", HEIGHT + 2 * LINE);
  const bars = svg.selectAll("g").data(steps).join("g").attr("class", (step) => step.stage);
  const times = (step) => `${timeText(step.wall)}, ${work} ${timeText(step.busy)}`;
  bars.append("title").text((step) => `${step.label}: ${times(step)}`);
  bars.append("rect").attr("y", (step) => HEIGHT - filled(step)).attr("height", filled);
  bars.append("rect").attr("class", "length").attr("height", HEIGHT);
  // An inner svg cuts off the caption where its step ends.
  bars.filter((step) => step.wall > end / MOST_CAPTIONS)
    .append("svg").attr("y", HEIGHT).attr("height", LINE)
    .append("text").attr("x", 2).attr("y", BASELINE)
    .text((step) => `${times(step)}: ${step.label}`);
  bars.selectAll("rect, svg")
    .attr("x", (step) => percent(step.start))
    .attr("width", (step) => percent(step.wall));
  svg.selectAll(".tick").data(d3.ticks(0, end, 10)).join("text").attr("class", "tick")
    .attr("x", percent).attr("y", HEIGHT + LINE + BASELINE).text(timeText)
    .attr("text-anchor", (ns) => (ns ? "middle" : "start"));
}

/** A frame's function comes first, since a narrow box shows only the start of its label. */
function describeLevel(name, isWork) {
  if (isWork) {
    return { kind: "work", label: name };
  }
  if (name.startsWith(MODULE)) {
    return { kind: "module", label: name.slice(MODULE.length) };
  }
  const frame = FRAME.exec(name);
  if (!frame) {
    return { kind: "other", label: name };
  }
  const [, path, line, func] = frame;
  return { kind: "frame", label: `${func}  ${path.split("/").pop()}:${line}` };
}

function shownLevels(names, { mergeLayers, hidePlumbing }) {
  const callers = names.slice(0, -1)
    .filter((name) => !(hidePlumbing && PLUMBING.some((pattern) => pattern.test(name))))
    .map((name) => (mergeLayers && name.startsWith(MODULE) ? name.replace(/_\d+$/, "") : name));
  return [...callers, names[names.length - 1]];
}

/** Merges the stacks into a tree, in which a node's value includes those of its children. */
function buildTree({ stacks, names }, choices) {
  const makeNode = (name, isWork) => (
    { name, ...describeLevel(name, isWork), value: 0, children: [], byName: new Map() }
  );
  const root = makeNode("all", false);
  for (const stack of stacks) {
    const levels = shownLevels(stack.levels.map((place) => names[place]), choices);
    let node = root;
    node.value += stack.ns;
    levels.forEach((name, depth) => {
      if (!node.byName.has(name)) {
        node.byName.set(name, makeNode(name, depth === levels.length - 1));
        node.children.push(node.byName.get(name));
      }
      node = node.byName.get(name);
      node.value += stack.ns;
    });
  }
  return root;
}

/** The time in the nodes that match, with what is below another match counted once. */
function matchingTime(node, matches) {
  return matches(node) ? node.value : d3.sum(node.children, (c) => matchingTime(c, matches));
}

function addCheckbox(parent, name, text) {
  const label = parent.append("label");
  const box = label.append("input").attr("type", "checkbox").attr("name", name);
  label.append("span").text(` ${text}`);
  return box.property("checked", true);
}

function addControls(parent) {
  const bar = parent.append("div").attr("class", "controls");
  return {
    search: bar.append("input").attr("type", "search")
      .attr("placeholder", "Search").attr("aria-label", "Search"),
    reset: bar.append("button").text("Reset zoom"),
    mergeLayers: addCheckbox(bar, "merge", "Merge a module's instances"),
    hidePlumbing: addCheckbox(bar, "hide", "Hide PyTorch, Triton and generated code"),
    status: bar.append("output").attr("class", "status"),
  };
}

function drawFlameGraph(parent, data) {
  parent.append("h3").text("Flame graph");
  parent.append("p").attr("class", "hint").text(
    "Callers stand above what they call. Click a box to zoom. Frames are blue, modules green, " +
    `and ${data.hasDevice ? "kernels" : "operators' own time"} orange.`
  );
  const controls = addControls(parent);
  const holder = parent.append("div").attr("class", "flame");
  const term = () => controls.search.property("value").toLowerCase();
  const matches = (node) => term() !== "" && node.name.toLowerCase().includes(term());
  let tree;
  let found = "";

  const chart = flamegraph.default()
    .inverted(true)
    .minFrameSize(1)
    .transitionDuration(0)
    .resetHeightOnZoom(true)
    .sort((a, b) => b.data.value - a.data.value)
    .getName((box) => box.data.label)
    .setLabelHandler((box) => `${shareText(box.data.value, tree.value)}: ${box.data.name}`)
    .setColorMapper((box) => COLOURS[box.highlight ? "match" : box.data.kind])
    .setSearchMatch((box) => matches(box.data))
    .setDetailsHandler((text) => controls.status.text(text || found));

  function search() {
    found = term() && `Found: ${shareText(matchingTime(tree, matches), tree.value)}`;
    controls.status.text(found);
    chart.search(term());
  }

  function redraw() {
    tree = buildTree(data, {
      mergeLayers: controls.mergeLayers.property("checked"),
      hidePlumbing: controls.hidePlumbing.property("checked"),
    });
    holder.selectAll("svg").remove();
    holder.datum(tree).call(chart.width(document.body.clientWidth));
    search();
  }

  controls.search.on("input", search);
  controls.reset.on("click", () => chart.resetZoom());
  controls.mergeLayers.on("change", redraw);
  controls.hidePlumbing.on("change", redraw);
  window.addEventListener("resize", () => chart.width(document.body.clientWidth).update());
  redraw();
}

function drawTrace(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const charts = d3.select(section).append("div");
  if (data.steps.length) {
    drawTimeline(charts, data);
  }
  if (data.stacks.some((stack) => stack.ns > 0)) {
    drawFlameGraph(charts, data);
  }
}

// Of many ranks most stay closed, so each is drawn only once it is opened.
for (const section of document.querySelectorAll(".trace")) {
  if (section.open) {
    drawTrace(section);
  } else {
    section.addEventListener("toggle", () => drawTrace(section), { once: true });
  }
}
