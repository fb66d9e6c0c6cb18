// The page of `trace diff`: for each stage, its totals and the rows with their changes.
/* global addWarnings, countText, drawTable, numberColumn, shortNameColumn */
/* global timeColumn, timeText */
/* exported drawDiff */
"use strict";

const ROWS_IN_A_DIFF = 200;

const changeOf = (row) => row.after_ns - row.before_ns;
const toneOf = (row) => ["better", "same", "worse"][Math.sign(changeOf(row)) + 1];
const signed = (number, text) => (number > 0 ? `+${text}` : text);

function growthText({ percent, change }) {
  const isGrowth = percent !== null && change !== "came" && change !== "went";
  return isGrowth ? signed(percent, `${percent.toFixed(1)}%`) : change || "came";
}

function drawTotals(parent, stage, hasDevice) {
  const overlaps = stage.busy &&
    ["before_ns", "after_ns"].some((key) => stage.busy[key] !== stage.device[key]);
  const totals = [
    [stage.median_is_unrecorded ? "Median step, unrecorded" : "Median step", stage.median_wall],
    ["Mean step", stage.wall],
    [hasDevice ? "Device time" : "Operators' CPU time", stage.device],
    ["Busy time", overlaps && stage.busy],
  ].filter(([, total]) => total);
  const cards = parent.append("div").attr("class", "totals").selectAll("div").data(totals)
    .join("div");
  cards.append("span").attr("class", "hint").text(([title]) => title);
  cards.append("b").attr("class", ([, total]) => toneOf(total))
    .text(([, total]) => growthText(total));
  cards.append("span")
    .text(([, total]) => `${timeText(total.before_ns)} \u2192 ${timeText(total.after_ns)}`);
}

function drawChanges(parent, rows) {
  const change = numberColumn("Change", changeOf, (ns) => signed(ns, timeText(ns)));
  const growth = numberColumn("Growth", (row) => (row.percent === null ? Infinity : row.percent),
    (_, row) => growthText(row));
  const counts = (row) => [...new Set([row.before_count, row.after_count].map(countText))];
  drawTable(parent, rows, [
    { ...change, tone: toneOf }, { ...growth, tone: toneOf }, shortNameColumn("Name", rows),
    timeColumn("Before", "before_ns"), timeColumn("After", "after_ns"),
    numberColumn("Count", (row) => row.after_count, (_, row) => counts(row).join(" \u2192 ")),
  ], { top: ROWS_IN_A_DIFF });
}

function drawDiff(main, diff) {
  document.title = `What changed, by ${diff.by}`;
  addWarnings(main, diff.warnings.map((text) => `Warning: ${text}.`));
  addWarnings(main, diff.exceeded.map((stage) => `Over the limit: ${stage}.`));
  main.append("header").attr("class", "top").append("h1").text(document.title);
  if (diff.summary) main.append("p").attr("class", "verdict").text(diff.summary);
  for (const stage of diff.stages) {
    const section = main.append("section").attr("class", "changes");
    const header = section.append("header");
    header.append("h2").text(stage.wall ? `One ${stage.stage} step` : "A whole trace");
    header.append("p").attr("class", "hint").text(stage.wall
      ? `Steps: ${stage.before_steps} before, ${stage.after_steps} after. Rows are their mean.`
      : "These traces have no steps.");
    drawTotals(section, stage, diff.has_device);
    drawChanges(section, stage.rows);
  }
}
