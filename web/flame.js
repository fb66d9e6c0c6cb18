// The flame graphs of the device's time and of the host's.
/* global addSearch, addSwitch, onResize, percentText, timeText */
/* exported drawFlameGraphs */
"use strict";

/** Of a caller's time, this share in one callee makes the caller a mere way to the step. */
const NEARLY_ALL = 0.98;

const isOwnFrame = (name) => name.kind === "frame" && !name.is_library;
const timeOf = (stacks) => d3.sum(stacks, (stack) => stack.ns);

/**
 * The start-up frames of stacks with one root, given for each graph. The step begins where the
 * time first divides in any graph, or at the first module.
 */
function startUpOf(graphs) {
  const common = [];
  let outside = graphs.filter((stacks) => stacks.length);
  for (;;) {
    const nextName = (stack) => stack.path[common.length];
    const [name] = d3.greatest(d3.rollup(outside[0], timeOf, nextName), ([, ns]) => ns);
    const inside = outside.map((stacks) => stacks.filter((stack) => nextName(stack) === name));
    const divides = outside.some((stacks, i) => timeOf(inside[i]) < NEARLY_ALL * timeOf(stacks));
    if (divides || !name || name.kind === "kernel" || name.class) {
      // The last of the user's own frames stays, as the first row.
      return common.slice(0, Math.max(0, common.map(isOwnFrame).lastIndexOf(true)));
    }
    common.push(name);
    outside = inside;
  }
}

/** Each root, such as a thread's, has start-up frames of its own. */
function withoutStartUp(graphs) {
  const byRoot = graphs.map((stacks) => d3.group(stacks, (stack) => stack.path[0]));
  const roots = new Set(byRoot.flatMap((groups) => [...groups.keys()]));
  const startUps = new Map([...roots].map((root) => (
    [root, startUpOf(byRoot.map((groups) => groups.get(root) || []))]
  )));
  function trim({ path, ns }) {
    const startUp = startUps.get(path[0]);
    const first = path.findIndex((name, depth) => name !== startUp[depth]);
    return { ns, path: path.slice(first) }; // Of a start-up frame's own time, that frame stays.
  }
  return graphs.map((stacks) => stacks.map(trim));
}

/** A frame's function comes first, since a narrow box shows only the start of its label. */
function labelOf(name, mergeLayers) {
  if (name.class) {
    return mergeLayers ? name.class : name.instance;
  }
  return name.file ? `${name.function}  ${name.file}:${name.line}` : name.short_name;
}

/** Merges the stacks into a tree, in which a node's value includes those of its children. */
function buildTree(stacks, { mergeLayers, hideLibraries }) {
  const makeNode = (name, kind, label) => (
    { name, kind, label, value: 0, children: [], byName: new Map() }
  );
  const root = makeNode("all", "other", "all");
  for (const { path, ns } of stacks) {
    let node = root;
    node.value += ns;
    for (const level of path.filter((name) => !(hideLibraries && name.is_library))) {
      const label = labelOf(level, mergeLayers);
      const name = level.kind === "frame" ? level.name : label;
      if (!node.byName.has(name)) {
        node.byName.set(name, makeNode(name, level.kind, label));
        node.children.push(node.byName.get(name));
      }
      node = node.byName.get(name);
      node.value += ns;
    }
  }
  return root;
}

/** The time in the nodes that match, with what is below another match counted once. */
function matchingTime(node, matches) {
  return matches(node) ? node.value : d3.sum(node.children, (c) => matchingTime(c, matches));
}

function addCheckbox(parent, name, text, changed) {
  const label = parent.append("label");
  const box = label.append("input").attr("type", "checkbox").attr("name", name)
    .property("checked", true).on("change", changed);
  label.append("span").text(text);
  return () => box.property("checked");
}

function drawFlameGraph(parent, stacks) {
  const controls = parent.append("div").attr("class", "controls");
  const term = addSearch(controls, "Search", search);
  controls.append("button").attr("class", "reset").text("Reset zoom")
    .on("click", () => chart.resetZoom());
  const mergeLayers = addCheckbox(controls, "merge", "Merge a module's instances", redraw);
  const hideLibraries = addCheckbox(controls, "hide", "Hide libraries and generated code", redraw);
  const holder = parent.append("div").attr("class", "flame");
  const status = parent.append("output");
  const matches = (node) => term() !== "" && node.name.toLowerCase().includes(term());
  const shareText = (ns) => `${timeText(ns)}, ${percentText(ns, tree.value)}`;
  let tree;
  let found = "";

  const chart = flamegraph.default()
    .inverted(true)
    .minFrameSize(2)
    .transitionDuration(0)
    .resetHeightOnZoom(true)
    .sort((a, b) => b.data.value - a.data.value)
    .getName((box) => box.data.label)
    .setLabelHandler((box) => `${shareText(box.data.value)}: ${box.data.name}`)
    .setColorMapper((box) => `var(--${box.highlight ? "match" : box.data.kind}-box)`)
    .setSearchMatch((box) => matches(box.data))
    .setDetailsHandler((text) => status.text(text || found));

  function search() {
    found = term() && `Found: ${shareText(matchingTime(tree, matches))}`;
    status.text(found);
    chart.search(term());
  }

  function redraw() {
    tree = buildTree(stacks, { mergeLayers: mergeLayers(), hideLibraries: hideLibraries() });
    holder.selectAll("svg").remove();
    holder.datum(tree).call(chart.width(holder.node().clientWidth));
    if (term()) {
      search();
    }
  }

  onResize("flame", redraw);
  redraw();
}

function drawFlameGraphs(parent, view) {
  const timed = (kind) => view.stacksOf(kind).filter(({ ns, path }) => ns > 0 && path.length);
  const [device, host] = withoutStartUp([timed("device"), timed("host")]);
  const graphs = [
    { title: view.report.has_device ? "Device" : "Operators", stacks: device },
    { title: "Host", stacks: host },
  ].filter(({ stacks }) => stacks.length);
  if (!graphs.length) {
    return;
  }
  const section = parent.append("section").attr("id", "flame");
  const header = section.append("header");
  header.append("h2").text("Flame graph");
  const holder = section.append("div");
  addSwitch(header, "Flame graph", graphs, graphs[0],
    ({ stacks }) => drawFlameGraph(holder.text(""), stacks));
  header.append("p").attr("class", "hint")
    .text("Callers stand above what they call. Click a box to zoom.");
}
