// The page of `trace diff`: for a stage, its totals, and the changes on the device and on the host.
/* global addSection, addSwitch, addWarnings, countText, drawFacts, drawRowStacks, drawTable */
/* global numberColumn, pageData, placeText, searchText, shortNameColumn, textColumn */
/* global timeColumn, timeText */
/* exported drawDiff */
"use strict";

/** By the word after `--by`: a table's title, the side that it is about, and what it shows. */
const DIFF_TABLES = {
  "code-in-layer": ["Code in each layer", "work", "The work that each function launches, apart " +
    "for each instance of its module."],
  frame: ["Code", "work", "The work that each function launches, in all layers together."],
  kernel: ["Kernels", "work", "Each kernel, from wherever it is launched."],
  op: ["Operators", "work", "The work by PyTorch's operator."],
  layer: ["Layers", "work", "The work that each class of module launches itself."],
  category: ["Categories", "work", "The work by its kind."],
  range: ["Ranges", "work", "The work by the innermost range that the program has marked."],
  rank: ["Ranks", "work", "All the work of each rank."],
  host: ["Functions", "host", "Each function's own time, on the threads that run the steps."],
  idle: ["Idle", "host", "What the host was doing while the device had nothing to do."],
  wait: ["Waits", "host", "Where the host waits for the device to catch up."],
};

const changeOf = (row) => row.after_ns - row.before_ns;
const toneOf = (row) => ["better", "same", "worse"][Math.sign(changeOf(row)) + 1];

function drawTotals(parent, totals) {
  const cards = parent.append("div").attr("class", "totals").selectAll("div").data(totals)
    .join("div");
  cards.append("span").attr("class", "hint").text((total) => total.title);
  cards.append("b").attr("class", toneOf).text((total) => total.growth);
  cards.append("span").text(({ before_ns: before, after_ns: after, remark }) => (
    [`${timeText(before)} \u2192 ${timeText(after)}`, remark].filter(Boolean).join(", ")
  ));
}

function openChange(parent, row) {
  drawFacts(parent, [["Name", row.name]]);
  const where = pageData.has_several_traces ? ", in the trace where it takes longest" : "";
  for (const [title, stacks] of [["After", row.after], ["Before", row.before]]) {
    if (stacks[0]) {
      parent.append("h4").text(title + where);
      drawRowStacks(parent, stacks, row.name);
    }
  }
}

function drawChanges(parent, side, { by, rows: packed }) {
  const instanceOf = (name) => name !== null && pageData.names[name].instance;
  const rows = packed.map((row) => ({
    ...row,
    name: pageData.names[row.name].name,
    short_name: placeText(pageData.names[row.name]),
    allWays: searchText(pageData.names[row.name]),
    layer: [row.module, row.outer_module].map(instanceOf).filter(Boolean).join(" of "),
  }));
  const change = numberColumn("Change", changeOf, (ns) => `${ns > 0 ? "+" : ""}${timeText(ns)}`);
  const growth = numberColumn("Growth", (row) => (row.percent === null ? Infinity : row.percent),
    (_, row) => row.growth);
  const counts = (row) => [...new Set([row.before_count, row.after_count].map(countText))];
  parent.append("p").attr("class", "about").text(`${DIFF_TABLES[by][2]} A row opens its stacks.`);
  drawTable(parent, rows, [
    { ...change, tone: toneOf }, { ...growth, tone: toneOf },
    { ...shortNameColumn("Name", rows), full: (row) => row.allWays },
    textColumn("Layer", (row) => row.layer),
    { ...textColumn("Category", (row) => row.category), tone: "brief" },
    timeColumn("Before", "before_ns"), timeColumn("After", "after_ns"),
    numberColumn("Count", (row) => row.after_count, (_, row) => counts(row).join(" \u2192 ")),
  ], { id: by, top: pageData.top, filterKey: `${side}.filter`, open: openChange });
}

function drawDiffStage(parent, stage) {
  parent.append("h2").attr("class", "stage").text(stage.heading);
  drawTotals(parent, stage.totals);
  const work = pageData.has_device ? "On the device" : "In operators";
  const titles = { work, host: "On the host" };
  const tables = stage.tables.filter(({ rows }) => rows.length)
    .map((table) => ({ ...table, title: DIFF_TABLES[table.by][0] }));
  for (const [side, choices] of d3.group(tables, ({ by }) => DIFF_TABLES[by][1])) {
    const [section, header] = addSection(parent, side, titles[side]);
    const holder = section.attr("class", "changes").append("div");
    addSwitch(header, side, choices, choices[0],
      (table) => drawChanges(holder.text(""), side, table));
  }
}

function drawDiff(main) {
  const { before, after, summary, stages } = pageData;
  document.title = `From ${before} to ${after}`;
  addWarnings(main, pageData.warnings.map((text) => `Warning: ${text}.`));
  addWarnings(main, pageData.excesses.map((text) => `${text}.`));
  const header = main.append("header").attr("class", "top");
  header.append("h1").text(document.title);
  if (summary) {
    main.append("p").attr("class", "verdict").text(summary);
  }
  const holder = main.append("div");
  const show = (stage) => drawDiffStage(holder.text(""), stage);
  if (stages.length > 1) {
    addSwitch(header, "Stage", stages, stages[pageData.first], show);
  } else {
    show(stages[0]);
  }
}
