// "Fix first". A finding opens its place in a step, and its stack.
/* global addSection, address, drawPath, drawTimeline, lanesOf, pageData, pathOf */
/* exported drawFindings */
"use strict";

/** Marks the finding's kernels, or else the time of its code, and returns those bars. */
function markBars(lanes, { kind, code, work_starts: workStarts }) {
  const starts = new Set(workStarts);
  function isItsOwn(lane, bar) {
    if (kind === "gc" || lane.isCollector) {
      return kind === "gc" && lane.isCollector;
    }
    if (starts.size || !lane.isHost) {
      return !lane.isHost && starts.has(bar.start);
    }
    // Launching is the function's own time, and not that of the modules which it calls.
    return kind === "launch-bound" ? bar.name.name === code
      : pathOf(bar.stack).some((name) => name.name === code);
  }
  const marked = lanes.flatMap((lane) => lane.bars.filter((bar) => isItsOwn(lane, bar)));
  for (const bar of marked) {
    bar.isMarked = true;
  }
  return marked;
}

/** A finding that compares ranks brings no stack, so that of its longest bar is taken. */
function pathOfFinding(finding, marked) {
  const longest = d3.greatest(marked, (bar) => bar.end - bar.start);
  return pathOf(finding.stack || (longest && longest.stack));
}

function drawOccurrence(parent, finding) {
  const trace = pageData.traces[finding.trace];
  const timeline = trace.timelines[finding.timeline];
  const lanes = timeline ? lanesOf(timeline, trace.whole.report.has_device) : [];
  const marked = markBars(lanes, finding);
  if (timeline) {
    parent.append("h4").text(marked.length ? "Its place in a step" : "A step that has it");
    drawTimeline(parent, timeline, lanes);
  }
  const path = pathOfFinding(finding, marked);
  parent.append("h4").text(path.length ? "Its stack, innermost first" : "It has no one stack.");
  drawPath(parent.append("div").attr("class", "own-stack"), path, finding.code);
}

function drawFindings(parent, { findings, no_finding: noFinding }, hint = "") {
  if (noFinding) {
    parent.append("p").attr("class", "no-finding").text(noFinding);
  }
  if (!findings.length) {
    return;
  }
  const [section, header] = addSection(parent, "findings", "Fix first");
  header.append("p").attr("class", "hint").text(`${hint}Choose one for its place and its stack.`);
  const items = section.append("ol").selectAll("li").data(findings).join("li");
  const bounds = items.append("div").attr("class", "bound");
  bounds.append("b").text((finding) => finding.amount);
  bounds.append("span").text((finding) => finding.share);
  const texts = items.append("div").attr("class", "words");
  const buttons = texts.append("h3").append("button").text((finding) => finding.summary);
  texts.append("p").text((finding) => finding.details);
  texts.filter((finding) => finding.place).append("code").text((finding) => finding.place);
  const places = items.append("div").attr("class", "occurrence");
  const numberOf = (finding) => `${findings.indexOf(finding) + 1}`;

  function showChosen() {
    const isChosen = (finding) => numberOf(finding) === address.get("finding");
    buttons.attr("aria-expanded", isChosen);
    places.text("").filter(isChosen)
      .each((finding, i, nodes) => drawOccurrence(d3.select(nodes[i]), finding));
  }

  items.selectChildren(".bound, .words").on("click", (event) => {
    const number = numberOf(d3.select(event.currentTarget).datum());
    if (getSelection().isCollapsed || event.target.closest("button")) {
      address.set("finding", address.get("finding") === number ? null : number);
      showChosen();
    }
  });
  showChosen();
}
