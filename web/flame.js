// The flame graphs of the device's time and of the host's.
/* global addSearch, addSection, addSwitch, address, hasWords, onKeys, onResize */
/* global percentText, searchText, timeText, unpackStacks */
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
function buildTree(stacks, { mergeLayers, hideLibraries, matches }) {
  const makeNode = (name, kind, label) => (
    { name, kind, label, value: 0, children: [], byName: new Map() }
  );
  const root = makeNode("all", "other", "all");
  const isShown = (name) => !(hideLibraries && name.is_library) || matches(name);
  for (const { path, ns } of stacks) {
    let node = root;
    node.value += ns;
    for (const level of path.filter(isShown)) {
      const label = labelOf(level, mergeLayers);
      const name = level.class ? label : level.name;
      if (!node.byName.has(name)) {
        node.byName.set(name, makeNode(name, level.kind, label));
        node.children.push(node.byName.get(name));
      }
      node = node.byName.get(name);
      node.value += ns;
      node.isMatch = node.isMatch || matches(level);
    }
  }
  return root;
}

/** It starts checked. The address says so if it is not. */
function addCheckbox(parent, name, text, changed) {
  const label = parent.append("label");
  const box = label.append("input").attr("type", "checkbox").attr("name", name)
    .property("checked", address.get(name) !== "no").on("change", () => {
      address.set(name, box.property("checked") ? null : "no");
      changed();
    });
  label.append("span").text(text);
  return () => box.property("checked");
}

/** Scrolls the graph, and not the page, until a box is in sight. */
function bringIntoSight(holder, box) {
  const [outer, inner] = [holder, box].map((element) => element.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    holder.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}

/** The arrow keys lead from box to box, and Enter zooms. */
function letKeysMove(holder, chart, describe) {
  const boxes = () => holder.selectAll("g.frame");
  let chosen = null;
  function choose(box) {
    chosen = box || chosen;
    if (boxes().filter((each) => each === chosen).empty()) {
      chart.zoomTo(chosen); // It is too narrow to be drawn, or outside the zoom.
    }
    describe(chosen);
    requestAnimationFrame(() => boxes().classed("chosen", (each) => each === chosen)
      .filter(".chosen").each((_, i, nodes) => bringIntoSight(holder.node(), nodes[i])));
  }
  /** A new search makes a new tree, in which the way starts at the top again. */
  const move = (next) => () => {
    const root = boxes().datum().ancestors().pop();
    choose(chosen && chosen.ancestors().pop() === root ? next(chosen) : root);
  };
  const sibling = (by) => (box) => (
    box.parent && box.parent.children[box.parent.children.indexOf(box) + by]
  );
  onKeys(holder, "Flame graph: arrow keys choose a box, and Enter zooms", {
    ArrowUp: move((box) => box.parent),
    ArrowDown: move((box) => box.children && box.children[0]),
    ArrowLeft: move(sibling(-1)),
    ArrowRight: move(sibling(1)),
    Enter: move((box) => chart.zoomTo(box)),
    Escape: () => chart.resetZoom(),
  });
}

/** `stacks` start at the step. A search looks at the `whole` ones, and shows only what it finds. */
function drawFlameGraph(parent, graph, graphs, categoriesOf) {
  const { stacks, whole } = graph;
  const controls = parent.append("div").attr("class", "controls");
  const words = addSearch(controls, "Search", "search", redraw);
  controls.append("button").attr("class", "reset").text("Reset zoom")
    .on("click", () => chart.resetZoom());
  const mergeLayers = addCheckbox(controls, "merge", "Merge a module's instances", redraw);
  const hideLibraries = addCheckbox(controls, "hide", "Hide libraries and generated code", redraw);
  const found = parent.append("p").attr("class", "found").attr("aria-live", "polite");
  const holder = parent.append("div").attr("class", "flame");
  const status = parent.append("output");
  const shareText = (ns) => `${timeText(ns)}, ${percentText(ns, timeOf(stacks))}`;
  const boxText = (box) => `${shareText(box.data.value)}: ${box.data.name}`;
  const describe = (box) => status.text(boxText(box));

  const chart = flamegraph.default()
    .inverted(true)
    .minFrameSize(2)
    .transitionDuration(0)
    .resetHeightOnZoom(true)
    .sort((a, b) => b.data.value - a.data.value)
    .getName((box) => box.data.label)
    .setLabelHandler(boxText)
    .setColorMapper((box) => `var(--${box.data.isMatch ? "match" : box.data.kind}-box)`)
    .onHover(describe)
    .onClick(describe);

  function matcher() {
    const [wanted, known] = [words(), new Map()];
    return (name) => {
      if (wanted.length && !known.has(name)) {
        known.set(name, hasWords(`${searchText(name)}\n${categoriesOf(name)}`, wanted));
      }
      return Boolean(known.get(name));
    };
  }

  function redraw() {
    const matches = matcher();
    const shown = !words().length ? stacks
      : stacks.map((stack, i) => (stack.path.some(matches) ? stack : whole[i]))
        .filter(({ path }) => path.some(matches));
    found.text(words().length ? `Found: ${shareText(timeOf(shown))}` : "");
    for (const other of graphs.filter((each) => each !== graph)) {
      const ns = timeOf(other.whole.filter(({ path }) => path.some(matches)));
      if (ns) {
        found.append("button").text(`${other.title}: ${timeText(ns)}`).on("click", other.show);
      }
    }
    const options = { mergeLayers: mergeLayers(), hideLibraries: hideLibraries(), matches };
    holder.selectAll("svg").remove();
    holder.datum(buildTree(shown, options)).call(chart.width(holder.node().clientWidth));
    const widest = d3.greatest(holder.datum().descendants().filter((box) => box.data.isMatch),
      (box) => box.data.value);
    const depth = widest ? widest.depth : 0;
    holder.node().scrollTop = depth * chart.cellHeight() - holder.node().clientHeight / 2;
  }

  letKeysMove(holder, chart, describe);
  onResize(holder.node(), redraw);
  redraw();
}

function drawFlameGraphs(parent, view) {
  const wholes = ["device", "host"].map((kind) => (
    unpackStacks(view.stacks[kind]).filter(({ ns, path }) => ns > 0 && path.length)
  ));
  const titles = [view.report.has_device ? "Device" : "Operators", "Host"];
  const graphs = withoutStartUp(wholes)
    .map((stacks, i) => ({ title: titles[i], stacks, whole: wholes[i] }))
    .filter(({ stacks }) => stacks.length);
  if (!graphs.length) {
    return;
  }
  const [section, header] = addSection(parent, "flame", "Flame graph");
  const holder = section.append("div");
  const categoriesOf = (name) => (name.kind === "kernel" ? view.categoriesOf(name.name) : "");
  for (const graph of graphs) {
    graph.show = () => header.selectAll("button").filter((it) => it === graph).dispatch("click");
  }
  addSwitch(header, "Graph", graphs, graphs[0],
    (graph) => drawFlameGraph(holder.text(""), graph, graphs, categoriesOf));
  header.append("p").attr("class", "hint")
    .text("Callers stand above what they call. Click a box, or use the arrow keys and Enter.");
}
