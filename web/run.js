// A whole watch: every step's time, in a lane for each process, and the slow step that is chosen.
/* global addSection, address, drawStep, fillAxis, letDrag, onKeys, onResize, timeText */
/* exported drawRun */
"use strict";

const LANE_PX = 64;
const COLLECTIONS_PX = 6; // At the bottom of a lane.
const REACH_PX = 12; // From the pointer to the slow step that it chooses.

/** A step's height leaves out its wait for requests, which is no slowness. */
function runLaneOf(trace) {
  const { start_ns: start, first_step_ns: firstStep, collections } = trace.run;
  const steps = trace.steps.map((step) => ({
    step,
    start: start + firstStep + step.start_ns,
    ns: step.wall_ns - step.idle_ns,
  }));
  return {
    trace,
    steps,
    slow: steps.filter(({ step }) => step.timeline !== null),
    longest: d3.max(steps, ({ ns }) => ns) || 1,
    collections: collections.map(([from, ns]) => ({ start: start + from, ns })),
  };
}

/** Of the items that start on one pixel, only the longest is drawn. */
function columnsOutline(items, x, topOf, bottom) {
  const [from, to] = x.domain();
  const seen = items.filter(({ start, ns }) => start + ns > from && start < to);
  const longest = d3.rollup(seen, (same) => d3.greatest(same, ({ ns }) => ns),
    ({ start }) => Math.floor(x(start)));
  return [...longest].map(([left, item]) => {
    const width = Math.max(1.5, x(item.start + item.ns) - left - 1);
    return `M${left} ${bottom}V${topOf(item).toFixed(1)}h${width.toFixed(1)}V${bottom}z`;
  }).join("");
}

function fillRunLane(track, lane, x, chosen) {
  const floor = LANE_PX - COLLECTIONS_PX;
  const topOf = ({ ns }) => floor - Math.max(1, ((floor - 2) * ns) / lane.longest);
  const outline = (steps) => columnsOutline(steps, x, topOf, floor);
  track.select("svg").selectAll("path").data([
    ["step", outline(lane.steps)],
    ["stall", outline(lane.steps.filter(({ step }) => step.stall_ns))],
    ["collection", columnsOutline(lane.collections, x, () => floor + 1, LANE_PX)],
  ].filter(([, path]) => path)).join("path")
    .attr("class", ([kind]) => kind).attr("d", ([, path]) => path);
  track.selectAll(".chosen").data(lane.slow.filter((item) => item === chosen)).join("div")
    .attr("class", "chosen").style("left", ({ start }) => `${x(start)}px`)
    .style("width", ({ start, ns }) => `${x(start + ns) - x(start)}px`);
}

function runStepText({ step, start, ns }) {
  const batch = step.requests === null ? "" : `, requests: ${step.requests}`;
  return `${step.label}, at ${timeText(start)}: ${timeText(ns)}${batch}`;
}

function drawRun(parent, traces) {
  const lanes = traces.map(runLaneOf);
  const whole = [0, d3.max(traces, ({ run }) => run.start_ns + run.ns)];
  const x = d3.scaleLinear().clamp(true);
  const [section, header] = addSection(parent, "run", "Every step");
  const reset = header.append("button").attr("class", "reset").text("Reset zoom")
    .on("click", () => show(whole));
  header.append("p").attr("class", "hint")
    .text("A taller step took longer. Choose a slow one to see what ran in it. Drag to zoom.");
  const area = section.append("div").attr("class", "lanes");
  const rows = area.selectAll("div").data(lanes).join("div");
  const titles = rows.append("p").attr("class", "legend");
  titles.append("b").text(({ trace }) => trace.title);
  titles.append("i").attr("class", "hint")
    .text(({ steps, longest }) => (steps.length ? `up to ${timeText(longest)}` : "no steps"));
  titles.selectAll("span").data(({ steps, collections }) => [
    steps.some(({ step }) => step.stall_ns) && ["stall", "stall"],
    collections.length && ["collection", "garbage collection"],
  ].filter(Boolean)).join("span").attr("class", ([kind]) => kind).text(([, text]) => text);
  const tracks = rows.append("div").attr("class", "track").style("height", `${LANE_PX}px`);
  tracks.append("svg");
  const axis = area.append("div").attr("class", "axis");
  const status = section.append("output");
  const details = section.append("div").attr("id", "step");
  const idOf = (lane, item) => `${lane.trace.id}.${item.step.timeline}`;
  let chosen = null;

  function show(domain) {
    x.domain(domain).range([0, area.node().clientWidth]);
    tracks.each((lane, i, nodes) => fillRunLane(d3.select(nodes[i]), lane, x, chosen));
    fillAxis(axis, x);
    reset.property("disabled", domain[0] === whole[0] && domain[1] === whole[1]);
  }

  function choose(lane, item) {
    if (item) {
      chosen = item;
      address.set("step", idOf(lane, item));
      status.text(runStepText(item));
      details.text("").append("h3").text(`What ran in this step of ${lane.trace.title}`);
      drawStep(details, lane.trace, item.step);
      show(x.domain());
    }
  }

  /** The longest of these steps near the pointer. */
  function stepNear(event, items, reach) {
    const [px] = d3.pointer(event, area.node());
    const [from, to] = [x.invert(px - reach), x.invert(px + reach)];
    const near = items.filter(({ start, ns }) => start <= to && start + ns >= from);
    return d3.greatest(near, ({ ns }) => ns);
  }

  function tap(event, lane) {
    const item = stepNear(event, lane.slow, 1) || stepNear(event, lane.slow, REACH_PX);
    status.text("The page has the samples of only the slowest steps and the stalls.");
    choose(lane, item);
  }

  function move(lane, by) {
    const at = lane.slow.indexOf(chosen);
    choose(lane, at < 0 ? d3.greatest(lane.slow, ({ ns }) => ns) : lane.slow[at + by]);
  }

  tracks.on("pointermove", (event, lane) => {
    const item = stepNear(event, lane.steps, 1);
    status.text(item ? runStepText(item) : "");
  });
  onKeys(tracks, ({ trace }) => `${trace.title}: arrow keys choose a slow step`, {
    ArrowLeft: (lane) => move(lane, -1),
    ArrowRight: (lane) => move(lane, 1),
    Enter: (lane) => move(lane, 0),
    Escape: () => show(whole),
  });
  letDrag(area, (left, right) => show([x.invert(left), x.invert(right)]), tap);
  onResize(area.node(), () => show(x.domain()));
  show(whole);
  for (const lane of lanes) {
    choose(lane, lane.slow.find((item) => idOf(lane, item) === address.get("step")));
  }
}
