// One step: what the host did, over what the device did meanwhile.
/* global onResize, timeText */
/* exported drawTimeline */
"use strict";

const LEAST_LABEL_PX = 36;
const LEAST_DRAG_PX = 5;
const PX_FOR_A_TICK = 110;

/** Collectives have a lane of their own, since they run beside other kernels. */
function lanesOf({ names, host_lane: hostLane, device_lane: deviceLane }) {
  const unpack = ([start, ns, name, kind]) => ({ start, end: start + ns, name: names[name], kind });
  const device = d3.sort(deviceLane.map(unpack), (bar) => bar.start);
  const isCollective = (bar) => bar.kind === "communication";
  return [
    { title: "Host", bars: hostLane.map(unpack) },
    { title: "Device", bars: device.filter((bar) => !isCollective(bar)) },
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

function fillLane(track, bars, x) {
  const [from, to] = x.domain();
  const seen = bars.filter(({ start, end }) => end > from && start < to);
  track.select("svg").selectAll("path").data(d3.group(seen, (bar) => bar.kind)).join("path")
    .attr("class", ([kind]) => kind).attr("d", ([, same]) => outlineOf(same, x));
  track.selectAll(".label").data(labelledBars(seen, x)).join("span").attr("class", "label")
    .style("left", (bar) => `${x(bar.start)}px`)
    .style("width", (bar) => `${x(bar.end) - x(bar.start)}px`)
    .text(({ name }) => name.function || name.short_name);
}

/** Ticks have as many digits as tell them apart, and none stands where the edge would cut it. */
function fillAxis(axis, x) {
  const width = x.range()[1];
  const [size, unit] = x.domain()[1] >= 1e6 ? [1e6, "ms"] : [1e3, "us"];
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

/** Calls `zoom` with the pixels between which the pointer was dragged. */
function letDrag(area, zoom) {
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
    }
    stop();
  }).on("pointercancel", stop);
}

function drawTimeline(parent, view) {
  const lanes = lanesOf(view);
  if (!lanes.length) {
    return;
  }
  const all = lanes.flatMap((lane) => lane.bars);
  const whole = [0, d3.max(all, (bar) => bar.end)];
  const x = d3.scaleLinear().clamp(true);

  const section = parent.append("section").attr("id", "timeline");
  const header = section.append("header");
  header.append("h2").text("A typical step");
  const reset = header.append("button").attr("class", "reset").text("Reset zoom")
    .on("click", () => show(whole));
  header.append("p").attr("class", "hint").text("Point for a name. Drag to zoom.");
  const area = section.append("div").attr("class", "lanes");
  const rows = area.selectAll("div").data(lanes).join("div");
  const titles = rows.append("p").attr("class", "legend");
  titles.append("b").text((lane) => lane.title);
  titles.selectAll("span").data((lane) => new Set(lane.bars.map((bar) => bar.kind))).join("span")
    .attr("class", (kind) => kind).text((kind) => kind);
  const tracks = rows.append("div").attr("class", "track");
  tracks.append("svg");
  const axis = area.append("div").attr("class", "axis");
  const status = section.append("output");

  function show(domain) {
    x.domain(domain).range([0, area.node().clientWidth]);
    tracks.each((lane, i, nodes) => fillLane(d3.select(nodes[i]), lane.bars, x));
    fillAxis(axis, x);
    reset.property("disabled", domain[0] === whole[0] && domain[1] === whole[1]);
  }

  tracks.on("pointermove pointerdown", (event, lane) => {
    const [px] = d3.pointer(event);
    const bar = barAt(lane.bars, x.invert(px), x.invert(1) - x.invert(0));
    const name = bar && (bar.name.kind === "frame" ? bar.name.name : bar.name.short_name);
    status.text(bar ? `${timeText(bar.end - bar.start)}, ${bar.kind}: ${name}` : "");
  });
  letDrag(area, (left, right) => show([x.invert(left), x.invert(right)]));
  onResize("timeline", () => show(x.domain()));
  show(whole);
}
