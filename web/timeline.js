// One step: what the host did, over what the device did meanwhile.
/* global drawPath, onKeys, onResize, pageData, pathOf, timeText */
/* exported drawStep, drawTimeline, fillAxis, lanesOf, letDrag */
"use strict";

const LEAST_LABEL_PX = 36;
const LEAST_DRAG_PX = 5;
const PX_FOR_A_TICK = 110;

const COLLECTION = { name: "garbage collection", short_name: "garbage collection" };

/** Collectives have a lane of their own, since they run beside other kernels. */
function lanesOf(timeline, hasDevice) {
  const unpack = ([start, ns, name, kind, stack]) => (
    { start, end: start + ns, name: pageData.names[name], kind, stack }
  );
  const device = d3.sort(timeline.device.map(unpack), (bar) => bar.start);
  const isCollective = (bar) => bar.kind === "communication";
  const collections = timeline.collections.map(([start, ns]) => (
    { start, end: start + ns, name: COLLECTION, kind: "collection", stack: 0 }
  ));
  return [
    { title: "Host", bars: timeline.host.map(unpack), isHost: true },
    { title: "Garbage collector", bars: collections, isCollector: true },
    { title: hasDevice ? "Device" : "Operators", bars: device.filter((bar) => !isCollective(bar)) },
    { title: "Collectives", bars: device.filter(isCollective) },
  ].filter(({ bars }) => bars.length);
}

/** One outline for all the bars, with their true widths, so that thin ones add up to a tint. */
function outlineOf(bars, x) {
  return bars.map(({ start, end }) => {
    // A wide bar gives up a pixel, which parts it from the next.
    const right = x(end) - (x(end) - x(start) > 4 ? 1 : 0);
    return `M${x(start).toFixed(2)} 0H${right.toFixed(2)}V99H${x(start).toFixed(2)}z`;
  }).join("");
}

/** A label is no wider than its bar, and a bar that begins under a label has none. */
function labelledBars(bars, x) {
  let taken = -Infinity;
  return bars.filter(({ start, end }) => {
    const fits = x(start) >= taken && x(end) - x(start) >= LEAST_LABEL_PX;
    taken = fits ? x(end) : taken;
    return fits;
  });
}

function fillLane(track, bars, x, chosen) {
  const [from, to] = x.domain();
  const seen = bars.filter(({ start, end }) => end > from && start < to);
  const classOf = (bar) => `${bar.kind}${bar.isMarked ? " marked" : ""}`;
  track.select("svg").selectAll("path").data(d3.group(seen, classOf)).join("path")
    .attr("class", ([name]) => name).attr("d", ([, same]) => outlineOf(same, x));
  track.selectAll(".label").data(labelledBars(seen, x)).join("span").attr("class", "label")
    .call(placeOver, x).text(({ name }) => name.function || name.short_name);
  track.selectAll(".chosen").data(seen.filter((bar) => bar === chosen)).join("div")
    .attr("class", "chosen").call(placeOver, x);
}

function placeOver(elements, x) {
  elements.style("left", (bar) => `${x(bar.start)}px`)
    .style("width", (bar) => `${x(bar.end) - x(bar.start)}px`);
}

/** Ticks have as many digits as tell them apart, and none stands where the edge would cut it. */
function fillAxis(axis, x) {
  const width = x.range()[1];
  const units = [[1e9, "s"], [1e6, "ms"]];
  const [size, unit] = units.find(([ns]) => x.domain()[1] >= ns) || [1e3, "us"];
  const ticks = x.ticks(width / PX_FOR_A_TICK).filter((ns) => x(ns) < width - PX_FOR_A_TICK / 2);
  axis.selectAll("span").data(ticks).join("span").style("left", (ns) => `${x(ns)}px`)
    .text((ns) => `${Number((ns / size).toFixed(6))} ${unit}`);
}

/** The shortest bar at this time, or else one within `reach` of it. */
function barAt(bars, ns, reach) {
  const distance = ({ start, end }) => Math.max(start - ns, ns - end, 0);
  return d3.least(bars.filter((bar) => distance(bar) <= reach),
    (a, b) => distance(a) - distance(b) || (a.end - a.start) - (b.end - b.start));
}

/** Calls `zoom` with the pixels between which the pointer was dragged, or `tap` with its event. */
function letDrag(area, zoom, tap) {
  const band = area.append("div").attr("class", "band");
  let start = null;
  const span = (event) => d3.extent([start, d3.pointer(event, area.node())[0]]);
  function stop() {
    start = null;
    band.style("width", 0);
  }
  area.on("pointerdown", (event) => {
    [start] = d3.pointer(event, area.node());
  }).on("pointermove", (event) => {
    if (start !== null) {
      const [left, right] = span(event);
      band.style("left", `${left}px`).style("width", `${right - left}px`);
    }
  }).on("pointerup pointerleave", (event) => {
    const [left, right] = span(event);
    if (right - left >= LEAST_DRAG_PX) {
      zoom(left, right);
    } else if (start !== null && event.type === "pointerup" && event.target.closest(".track")) {
      tap(event, d3.select(event.target.closest(".track")).datum());
    }
    stop();
  }).on("pointercancel", stop);
}

const barText = (bar) => `${timeText(bar.end - bar.start)}, ${bar.kind}: ${bar.name.name}`;

/** Where some bars are `isMarked`, the others are faint. `first` is a bar to start with. */
function drawTimeline(parent, timeline, lanes, first = null) {
  const whole = [0, timeline.ns];
  const x = d3.scaleLinear().clamp(true);
  const holder = parent.append("div").attr("class", "timeline")
    .classed("has-marks", lanes.some((lane) => lane.bars.some((bar) => bar.isMarked)));
  const controls = holder.append("div").attr("class", "controls");
  controls.append("p").attr("class", "caption").text(timeline.caption);
  if (!lanes.length) {
    return;
  }
  const reset = controls.append("button").attr("class", "reset").text("Reset zoom")
    .on("click", () => show(whole));
  const area = holder.append("div").attr("class", "lanes");
  const rows = area.selectAll("div").data(lanes).join("div");
  const titles = rows.append("p").attr("class", "legend");
  titles.append("b").text((lane) => lane.title);
  titles.selectAll("span").data((lane) => new Set(lane.bars.map((bar) => bar.kind))).join("span")
    .attr("class", (kind) => kind).text((kind) => kind);
  const tracks = rows.append("div").attr("class", "track");
  tracks.append("svg");
  const axis = area.append("div").attr("class", "axis");
  const status = holder.append("output");
  const details = holder.append("div").attr("class", "bar");
  let chosen = null;

  function show(domain) {
    x.domain(domain).range([0, area.node().clientWidth]);
    tracks.each((lane, i, nodes) => fillLane(d3.select(nodes[i]), lane.bars, x, chosen));
    fillAxis(axis, x);
    reset.property("disabled", domain[0] === whole[0] && domain[1] === whole[1]);
  }

  const showChosen = () => status.text(chosen ? barText(chosen) : "");

  function choose(bar) {
    chosen = bar;
    showChosen();
    drawPath(details.text(""), bar ? pathOf(bar.stack) : [], bar && bar.name.name);
    const [from, to] = x.domain();
    const isSeen = !bar || (bar.end > from && bar.start < to);
    const left = isSeen ? from : Math.min(bar.start, whole[1] - (to - from));
    show([left, left + to - from]);
  }

  /** To the neighbour of the chosen bar; from another lane, to the first bar after its start. */
  function move({ bars }, by) {
    const at = bars.indexOf(chosen);
    const next = bars.find((bar) => !chosen || bar.end > chosen.start) || bars.at(-1);
    choose(at < 0 ? next : bars[at + by] || chosen);
  }

  function zoomToChosen() {
    const margin = chosen && (chosen.end - chosen.start) * 2;
    if (chosen) {
      show([Math.max(0, chosen.start - margin), Math.min(whole[1], chosen.end + margin)]);
    }
  }

  function barUnder(event, lane) {
    const [px] = d3.pointer(event, area.node());
    return barAt(lane.bars, x.invert(px), x.invert(2) - x.invert(0));
  }

  tracks.on("pointermove", (event, lane) => {
    const bar = barUnder(event, lane);
    status.text(bar ? barText(bar) : "");
  }).on("pointerleave", showChosen);
  onKeys(tracks, (lane) => `${lane.title}: arrow keys choose a bar, and Enter zooms`, {
    ArrowLeft: (lane) => move(lane, -1),
    ArrowRight: (lane) => move(lane, 1),
    Home: (lane) => choose(lane.bars[0]),
    End: (lane) => choose(lane.bars.at(-1)),
    Enter: zoomToChosen,
    Escape: () => show(whole),
  });
  letDrag(area, (left, right) => show([x.invert(left), x.invert(right)]),
    (event, lane) => choose(barUnder(event, lane)));
  onResize(area.node(), () => show(x.domain()));
  x.domain(whole);
  choose(first);
}

/** A step of a trace, with the stack of its longest bar on the host. */
function drawStep(parent, trace, step) {
  const timeline = trace.timelines[step.timeline];
  const lanes = lanesOf(timeline, trace.whole.report.has_device);
  const bars = lanes.filter((lane) => lane.isHost).flatMap((lane) => lane.bars);
  drawTimeline(parent, timeline, lanes, d3.greatest(bars, (bar) => bar.end - bar.start));
}
