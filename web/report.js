// Draws the HTML report from the JSON in the page: that of `--format json`, and under `page` the
// stacks with their parsed frames. Names come from a trace, so they enter the page only through
// text() and attr().
"use strict";

const COLOURS = {
  match: "#f0a3f5",
  kernel: "#f7b977",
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
function drawTimeline(parent, { steps, has_device: hasDevice }) {
  const HEIGHT = 48;
  const LINE = 20;
  const BASELINE = 14;
  const MOST_CAPTIONS = 25;
  const end = d3.max(steps, (step) => step.start_ns + step.wall_ns);
  const percent = (ns) => `${(100 * ns) / (end || 1)}%`;
  const filled = (step) => HEIGHT * Math.min(1, step.busy_ns / (step.wall_ns || 1));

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
  const times = (step) => `${timeText(step.wall_ns)}, ${work} ${timeText(step.busy_ns)}`;
  bars.append("title").text((step) => `${step.label}: ${times(step)}`);
  bars.append("rect").attr("y", (step) => HEIGHT - filled(step)).attr("height", filled);
  bars.append("rect").attr("class", "length").attr("height", HEIGHT);
  // An inner svg cuts off the caption where its step ends.
  bars.filter((step) => step.wall_ns > end / MOST_CAPTIONS)
    .append("svg").attr("y", HEIGHT).attr("height", LINE)
    .append("text").attr("x", 2).attr("y", BASELINE)
    .text((step) => `${times(step)}: ${step.label}`);
  bars.selectAll("rect, svg")
    .attr("x", (step) => percent(step.start_ns))
    .attr("width", (step) => percent(step.wall_ns));
  svg.selectAll(".tick").data(d3.ticks(0, end, 10)).join("text").attr("class", "tick")
    .attr("x", percent).attr("y", HEIGHT + LINE + BASELINE).text(timeText)
    .attr("text-anchor", (ns) => (ns ? "middle" : "start"));
}

/** A frame's function comes first, since a narrow box shows only the start of its label. */
function labelOf(level, mergeLayers) {
  if (level.kind === "module") {
    return mergeLayers ? level.class : level.instance;
  }
  return level.path ? `${level.function}  ${level.path.split("/").pop()}:${level.line}`
    : level.short_name;
}

/** Merges the stacks into a tree, in which a node's value includes those of its children. */
function buildTree({ stacks, names }, { mergeLayers, hideLibraries }) {
  const makeNode = (name, kind, label) => (
    { name, kind, label, value: 0, children: [], byName: new Map() }
  );
  const root = makeNode("all", "other", "all");
  for (const stack of stacks) {
    let node = root;
    node.value += stack.ns;
    for (const level of stack.levels.map((place) => names[place])) {
      if (hideLibraries && level.is_library) {
        continue;
      }
      const label = labelOf(level, mergeLayers);
      const name = level.kind === "frame" ? level.name : label;
      if (!node.byName.has(name)) {
        node.byName.set(name, makeNode(name, level.kind, label));
        node.children.push(node.byName.get(name));
      }
      node = node.byName.get(name);
      node.value += stack.ns;
    }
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
    hideLibraries: addCheckbox(bar, "hide", "Hide PyTorch, Triton and generated code"),
    status: bar.append("output").attr("class", "status"),
  };
}

function drawFlameGraph(parent, data) {
  parent.append("h3").text("Flame graph");
  parent.append("p").attr("class", "hint").text(
    "Callers stand above what they call. Click a box to zoom. Frames are blue, modules green, " +
    `and ${data.has_device ? "kernels" : "operators' own time"} orange.`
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
      hideLibraries: controls.hideLibraries.property("checked"),
    });
    holder.selectAll("svg").remove();
    holder.datum(tree).call(chart.width(document.body.clientWidth));
    search();
  }

  controls.search.on("input", search);
  controls.reset.on("click", () => chart.resetZoom());
  controls.mergeLayers.on("change", redraw);
  controls.hideLibraries.on("change", redraw);
  window.addEventListener("resize", () => chart.width(document.body.clientWidth).update());
  redraw();
}

const fileName = (path) => path.split("/").pop();
const titleOf = (trace) => (trace.rank === null ? fileName(trace.path) : `rank ${trace.rank}`);

// A column is its title, a cell's text, and perhaps what that text is short for.
const time = (title, key) => [title, (row) => timeText(row[key]), (row) => `${row[key]} ns`];
const plain = (title, key) => [title, (row) => row[key]];
const named = (title) => [title, (row) => row.short_name, (row) => row.name];

function drawTable(parent, rows, columns) {
  const table = parent.append("table");
  table.append("thead").append("tr").selectAll("th").data(columns).join("th")
    .text(([title]) => title);
  table.append("tbody").selectAll("tr").data(rows).join("tr").selectAll("td")
    .data((row) => columns.map(([, text, full]) => [text(row), full ? full(row) : null]))
    .join("td").text(([text]) => text).attr("title", ([, full]) => full)
    .classed("number", ([text]) => /^[\d.]+( [num]?s|%)?$/.test(text));
}

function tablesOf(trace) {
  const share = ["Share", (row) => `${((100 * row.ns) / (trace.device_ns || 1)).toFixed(1)}%`];
  const cost = [share, time("Time", "ns"), plain("Count", "count")];
  const kernel = named(trace.has_device ? "Kernel" : "Operator");
  const module = ["Module", (row) => [row.outer_module, row.module].filter(Boolean).join("/")];
  const code = ["Code", (row) => (row.lent_ns ? "*" : "") + row.short_code, (row) => row.code];
  return [
    ["By kernel, module and code", trace.sites, [...cost, kernel, module, code]],
    ["By kernel", trace.kernels, [...cost, kernel]],
    ["By code", trace.frames, [...cost, named("Code")]],
    ["By operator", trace.ops, [...cost, named("Operator")]],
    ["By layer", trace.layers, [time("Inside", "inclusive_ns"), time("Own", "ns"), named("Layer"),
      plain("N", "instances"), time("Median", "median_ns"), time("Most", "most_ns"),
      plain("Costliest", "costliest")]],
    ["By step", trace.steps, [plain("Step", "label"), plain("Stage", "stage"),
      time("Start", "start_ns"), time("Length", "wall_ns"), time("Busy", "busy_ns")]],
    ["Longest idle times", trace.gaps, [time("Idle", "ns"), plain("Ended by", "before"),
      plain("The launching thread was in", "doing")]],
  ];
}

function drawTrace(section, trace, top) {
  const rank = trace.rank === null ? "" : ` (${titleOf(trace)})`;
  section.append("h2").text(fileName(trace.path) + rank);
  section.append("p").text(`Busy for ${timeText(trace.busy_ns)}, idle for ${timeText(trace.idle_ns)}.`);
  for (const text of [...trace.warnings.map((warning) => `Warning: ${warning}.`), ...trace.notes]) {
    section.append("p").text(text);
  }
  tablesOf(trace).filter(([, rows]) => rows.length).forEach(([title, rows, columns], index) => {
    const details = section.append("details").property("open", index === 0);
    details.append("summary").text(title);
    drawTable(details, rows.slice(0, top), columns);
  });
  if (trace.steps.length) {
    drawTimeline(section, trace);
  }
  if (trace.stacks.some((stack) => stack.ns > 0)) {
    drawFlameGraph(section, trace);
  }
}

const { traces, page } = JSON.parse(document.querySelector("script").textContent);
const body = d3.select("body");
document.title = fileName(traces[page.first].path);
if (traces.length > 1) {
  drawTable(body, traces, [["Trace", titleOf], time("Busy", "busy_ns"), time("Idle", "idle_ns"),
    time("In collectives", "collective_ns")]);
  body.append("p").text(page.note);
}
traces.forEach((trace, index) => {
  const section = body.append("details").attr("class", "trace").property("open", index === page.first);
  const draw = () => drawTrace(section, { ...trace, ...page.traces[index] }, page.top);
  section.append("summary").text(titleOf(trace));
  // Of many ranks most stay closed, so each is drawn only once it is opened.
  if (index === page.first) {
    draw();
  } else {
    section.node().addEventListener("toggle", draw, { once: true });
  }
});
