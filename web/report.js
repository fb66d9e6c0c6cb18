// The page of `trace report`: warnings, ranks, and then one stage of one trace.
/* global addSwitch, addWarnings, drawFlameGraphs, drawTable, drawTables, drawTimeline */
/* global numberColumn, percentText, textColumn, timeText, unpackStacks */
/* exported drawReports */
"use strict";

const fileName = (path) => path.split("/").pop();

/** A view is the report on one stage or on the whole trace, with what is drawn beside it. */
function viewsOf(trace) {
  const byText = new Map(trace.names.map((name) => [name.name, name]));
  const titleOf = ({ stage }) => (stage === "unknown" ? "unknown stage" : stage);
  const complete = (view, title, parts) => ({
    ...view,
    title,
    parts, // The views whose verdicts and steps it is about.
    names: trace.names,
    nameOf: (text) => byText.get(text),
    stacksOf: (kind) => unpackStacks(trace, view.stacks[kind]),
  });
  const whole = { ...trace.whole, report: trace.report };
  for (const { report } of trace.stages.filter(({ stage }) => stage === whole.stage)) {
    report.sequence = whole.report.sequence; // The file has it only once.
  }
  return [
    ...trace.stages.map((view) => complete(view, titleOf(view), [view])),
    complete(whole, "whole trace", trace.stages.length ? trace.stages : [whole]),
  ];
}

function drawVerdict(parent, { parts, no_finding: noFinding }) {
  for (const { verdict } of parts) {
    parent.append("p").attr("class", "verdict").text(verdict);
  }
  if (noFinding) {
    parent.append("p").attr("class", "no-finding").text(noFinding);
  }
}

function drawFindings(parent, { parts, report, findings: words }) {
  if (!report.findings.length) {
    return;
  }
  const section = parent.append("section").attr("id", "findings");
  const header = section.append("header");
  header.append("h2").text("Fix first");
  header.append("p").attr("class", "hint")
    .text(`The most that each can save${report.steps.length ? " in a step" : ""}.`);
  const findings = report.findings.map((finding, i) => ({ ...finding, ...words[i] }));
  const items = section.append("ol").selectAll("li").data(findings).join("li");
  function shareText({ share, stage }) {
    if (report.role) return `${share} of the time`; // A watch's findings are of all stages.
    return parts.length > 1 ? `${share} of ${stage}` : share;
  }
  const bounds = items.append("div").attr("class", "bound");
  bounds.append("b").text((finding) => timeText(finding.ns));
  bounds.append("span").text(shareText);
  const texts = items.append("div");
  texts.append("h3").text((finding) => finding.summary);
  texts.append("p").text((finding) => finding.details);
  texts.filter((finding) => finding.code).append("code").text((finding) => finding.code);
  texts.filter((finding) => finding.source).append("pre")
    .text(({ line, source }) => `${line}  ${source}`);
}

function drawCategories(parent, { categories, device_ns: all, has_device: hasDevice }) {
  const rows = categories.filter((row) => row.ns > all / 200);
  if (!rows.length) {
    return;
  }
  const text = (row) => `${row.name} ${percentText(row.ns, all, 0)}`;
  const section = parent.append("section").attr("id", "categories");
  const header = section.append("header");
  header.append("h2").text(hasDevice ? "Device time" : "Operators' time");
  header.append("p").attr("class", "legend").selectAll("span").data(rows).join("span")
    .attr("class", (row) => row.name).text(text);
  section.append("div").attr("class", "shares").selectAll("div").data(rows).join("div")
    .attr("class", (row) => row.name).attr("title", text)
    .style("flex-grow", (row) => (100 * row.ns) / all);
}

function drawView(parent, view, top) {
  drawVerdict(parent, view);
  drawFindings(parent, view);
  parent.append("ul").attr("class", "notes hint").selectAll("li").data(view.report.notes)
    .join("li").text((note) => note);
  drawCategories(parent, view.report);
  drawTimeline(parent, view);
  drawFlameGraphs(parent, view);
  drawTables(parent, view, top);
}

function drawRanks(parent, traces, straggler, note) {
  const section = parent.append("section").attr("id", "ranks");
  const time = (title, key) =>
    numberColumn(title, ({ report }) => (report.role ? null : report[key]), timeText);
  function medianStep({ report, whole }) {
    const stage = report.stages.find((row) => row.stage === whole.stage);
    return stage ? stage.median_wall_ns : null;
  }
  section.append("p").attr("class", "verdict").text(note);
  drawTable(section, traces, [
    textColumn("Trace", (trace) => trace.title, (trace) => trace.report.path),
    numberColumn("Steps", ({ report }) => report.steps.length || null),
    numberColumn("Median step", medianStep, timeText),
    time("Busy", "busy_ns"), time("Idle", "idle_ns"), time("In collectives", "collective_ns"),
    time("Exposed", "exposed_collective_ns"),
    { ...textColumn("Role", (trace) => trace === straggler && "straggler"), tone: "worse" },
  ], { canFilter: false });
}

/** Those of every trace, since each rank bears on the others' figures. Each text comes once. */
function warningsOf(traces) {
  const all = traces.flatMap(({ title, report }) => report.warnings.map((text) => [text, title]));
  return d3.groups(all, ([text]) => text).map(([text, same]) => {
    const where = same.length < traces.length ? ` (${same.map(([, t]) => t).join(", ")})` : "";
    return `Warning${where}: ${text}.`;
  });
}

function drawReports(main, { traces: reports, straggler, page }) {
  const traces = page.traces.map((trace, i) => ({ ...trace, report: reports[i] }));
  const first = traces[page.first];
  document.title = fileName(first.report.path);
  addWarnings(main, warningsOf(traces));
  if (traces.length > 1) {
    drawRanks(main, traces, straggler && first, page.note);
  }
  const header = main.append("header").attr("class", "top");
  const heading = header.append("h1");
  const rankSwitch = header.append("div");
  const stageSwitch = header.append("div");
  const holder = main.append("div");
  let chosenTitle = null; // It stays when the rank changes.

  function showView(view) {
    chosenTitle = view.title;
    drawView(holder.text(""), view, page.top);
  }

  function showTrace(trace) {
    const views = viewsOf(trace);
    const name = fileName(trace.report.path);
    heading.text(name === trace.title ? name : `${name} (${trace.title})`);
    stageSwitch.text("");
    if (views.length > 1) {
      const view = views.find(({ title }) => title === chosenTitle) ||
        views.find(({ stage }) => stage === trace.whole.stage);
      addSwitch(stageSwitch, "Stage", views, view, showView);
    } else {
      showView(views[0]);
    }
  }

  if (traces.length > 1) {
    addSwitch(rankSwitch, first.report.role ? "Process" : "Rank", traces, first, showTrace);
  } else {
    showTrace(first);
  }
}
