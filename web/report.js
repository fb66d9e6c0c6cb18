// The page of `trace report`: warnings, the ranks or the whole watch, and then one view.
/* global addSection, addSwitch, addWarnings, drawFindings, drawFlameGraphs, drawRun, drawTable */
/* global drawTables, drawTimeline, lanesOf, numberColumn, pageData, percentText, textColumn */
/* global timeText */
/* exported drawReports */
"use strict";

const STEP_KEYS = ["label", "stage", "start_ns", "wall_ns", "idle_ns", "stall_ns", "device_ns",
  "busy_ns", "requests", "tokens", "timeline"];

const fileName = (path) => path.split("/").pop();

/** A kernel or an operator can have several categories, since its stack may decide. */
function categoriesByName(calls) {
  const pairs = calls.flatMap((row) => [[row.name, row.category], [row.operator, row.category]]);
  return d3.rollup(pairs, (same) => [...new Set(same.map(([, it]) => it))].join(", "),
    ([name]) => name);
}

/** A view is the report on one stage or on the whole trace, with what is drawn beside it. */
function viewsOf(trace) {
  const byText = new Map(pageData.names.map((name) => [name.name, name]));
  const main = trace.stages.find(({ stage }) => stage === trace.whole.stage);
  function complete(view, title, parts) {
    const categories = categoriesByName(view.report.calls);
    const isWhole = view === trace.whole;
    function rowsOf(key) {
      const source = key === "sequence" && isWhole && main ? main : view;
      return source.report[key].map((row, i) => ({ ...row, stacks: source.row_stacks[key][i] }));
    }
    return {
      ...view,
      trace,
      title,
      parts, // The views whose verdicts it has.
      rowsOf,
      steps: trace.steps.filter(({ stage }) => isWhole || stage === view.stage),
      nameOf: (text) => byText.get(text),
      categoriesOf: (text) => categories.get(text) || "",
    };
  }
  const titleOf = ({ stage }) => (stage === "unknown" ? "unknown stage" : stage);
  return [
    ...trace.stages.map((view) => complete(view, titleOf(view), [view])),
    complete(trace.whole, "whole trace", trace.stages.length ? trace.stages : [trace.whole]),
  ];
}

function drawCategories(parent, { categories, device_ns: all, has_device: hasDevice }) {
  const rows = categories.filter((row) => row.ns > all / 200);
  if (!rows.length) {
    return;
  }
  const text = (row) => `${row.name} ${percentText(row.ns, all, 0)}`;
  const title = hasDevice ? "Device time" : "Operators' time";
  const [section, header] = addSection(parent, "categories", title);
  header.append("p").attr("class", "legend").selectAll("span").data(rows).join("span")
    .attr("class", (row) => row.name).text(text);
  section.append("div").attr("class", "shares").selectAll("div").data(rows).join("div")
    .attr("class", (row) => row.name).attr("title", text)
    .style("flex-grow", (row) => (100 * row.ns) / all);
}

function drawTypicalStep(parent, { trace, report, timeline: index }) {
  const timeline = trace.timelines[index];
  if (timeline && !pageData.watch) {
    const [section, header] = addSection(parent, "timeline", "A typical step");
    header.append("p").attr("class", "hint")
      .text("Click a bar, or use the arrow keys, for its stack. Drag, or press Enter, to zoom.");
    drawTimeline(section, timeline, lanesOf(timeline, report.has_device));
  }
}

function drawView(parent, view) {
  for (const { verdict, floor } of view.parts) {
    parent.append("p").attr("class", "verdict").text(verdict);
    if (floor) {
      parent.append("p").attr("class", "floor").text(floor);
    }
  }
  if (!pageData.watch) {
    const where = view.steps.length ? " in a step" : "";
    drawFindings(parent, view, `The most that each can save${where}. `);
  }
  parent.append("ul").attr("class", "notes hint").selectAll("li").data(view.report.notes)
    .join("li").text((note) => note);
  drawCategories(parent, view.report);
  drawTypicalStep(parent, view);
  drawFlameGraphs(parent, view);
  drawTables(parent, view, pageData.top);
}

function drawRanks(parent, traces, straggler) {
  const section = parent.append("section").attr("id", "ranks");
  const sum = (title, key) => (
    numberColumn(`${title} in all`, ({ whole }) => whole.report[key], timeText)
  );
  function medianStep({ whole }) {
    const stage = whole.report.stages.find((row) => row.stage === whole.stage);
    return stage ? stage.median_wall_ns : null;
  }
  section.append("p").attr("class", "verdict").text(pageData.note);
  drawTable(section, traces, [
    textColumn("Trace", (trace) => trace.title),
    { ...textColumn("Role", (trace) => trace === straggler && "straggler"), tone: "worse" },
    numberColumn("Steps", ({ steps }) => steps.length || null),
    numberColumn("Median step", medianStep, timeText),
    sum("Busy", "busy_ns"), sum("Idle", "idle_ns"), sum("Collectives", "collective_ns"),
    sum("Exposed", "exposed_collective_ns"),
  ], { id: "ranks" });
  section.append("p").attr("class", "hint key").text(pageData.ranks_key);
}

/** Those of every trace, since each rank bears on the others' figures. Each text comes once. */
function warningsOf(traces) {
  const all = traces.flatMap(({ title, whole }) => whole.report.warnings.map((it) => [it, title]));
  return d3.groups(all, ([text]) => text).map(([text, same]) => {
    const where = same.length < traces.length ? ` (${same.map(([, t]) => t).join(", ")})` : "";
    return `Warning${where}: ${text}.`;
  });
}

function drawWatch(main, watch, traces) {
  main.append("p").attr("class", "verdict").text(watch.headline);
  drawFindings(main, watch);
  drawRun(main, traces);
}

function drawReports(main) {
  const { traces, watch } = pageData;
  traces.forEach((trace, i) => {
    trace.id = `${i}`; // Replicas have equal titles.
    trace.steps = trace.steps.map((items) => Object.fromEntries(d3.zip(STEP_KEYS, items)));
  });
  const first = traces[pageData.first];
  document.title = fileName(first.whole.report.path);
  addWarnings(main, warningsOf(traces));
  if (watch) {
    drawWatch(main, watch, traces);
  } else if (traces.length > 1) {
    drawRanks(main, traces, pageData.has_straggler && first);
  }
  const header = main.append("header").attr("class", "top");
  const heading = header.append("h1");
  const traceSwitch = header.append("div");
  const stageSwitch = header.append("div");
  const holder = main.append("div");
  const showView = (view) => drawView(holder.text(""), view);

  function showTrace(trace) {
    const views = viewsOf(trace);
    const name = fileName(trace.whole.report.path);
    heading.text(name === trace.title ? name : `${name} (${trace.title})`);
    stageSwitch.text("");
    if (views.length > 1) {
      const mainView = views.find(({ stage }) => stage === trace.whole.stage);
      addSwitch(stageSwitch, "Stage", views, mainView, showView);
    } else {
      showView(views[0]);
    }
  }

  if (traces.length > 1) {
    addSwitch(traceSwitch, "Trace", traces, first, showTrace);
  } else {
    showTrace(first);
  }
}
