// The tables of a report: what each is for, its columns, and what its rows open.
/* global addSection, addSwitch, drawFacts, drawRowStacks, drawStep, drawTable, numberColumn */
/* global percentText, placeText, searchText, shortNameColumn, textColumn, timeColumn, timeText */
/* exported drawTables */
"use strict";

const MOST_SHAPES = 3;

function shapeText({ shapes, grid }) {
  if (!shapes) {
    return grid && `grid ${grid.join("\u00d7")}`;
  }
  const sizes = (shape) => [shape].flat(Infinity).join("\u00d7");
  const texts = shapes.map(sizes).filter(Boolean);
  return texts.slice(0, MOST_SHAPES).join(", ") + (texts.length > MOST_SHAPES ? ", \u2026" : "");
}

function columnsOf({ report, steps, nameOf, categoriesOf }) {
  const marked = (row, text) => (row.lent_ns ? `*${text}` : text);
  const place = (text) => (nameOf(text) ? placeText(nameOf(text)) : text);
  const allWays = (text) => (nameOf(text) ? searchText(nameOf(text)) : text);
  const frame = (row) => (row.call_site ? place(row.call_site) : row.short_code);
  const line = (row) => `${nameOf(row.call_site).file}:${row.line}: ${row.source || ""}`;
  function callSite(row) {
    if (row.line) {
      return `${row.is_fused ? "fused into " : ""}${line(row)}`;
    }
    return frame(row) + (row.is_compiled ? ` (compiled ${row.operator || "code"})` : "");
  }
  const rate = (row) => (row.rate.endsWith("FLOP/s") ? row.flops : row.bytes) / row.ns;
  return {
    share(rows, key = "ns") {
      const all = d3.sum(rows, (row) => row.ns);
      return numberColumn("Share", (row) => row[key], (ns) => percentText(ns, all));
    },
    name: (title) => textColumn(title, (row) => marked(row, place(row.name)),
      (row) => allWays(row.name)),
    time: timeColumn("Total", "ns"),
    count: numberColumn("Count", (row) => row.count),
    each: numberColumn("A call", (row) => row.ns / row.count, timeText),
    calls: numberColumn(steps.length ? "Calls a step" : "Calls",
      (row) => row.count / (steps.length || 1)),
    kernel: shortNameColumn(report.has_device ? "Kernel" : "Operator", report.kernels),
    category: { ...textColumn("Category", (row) => row.category || categoriesOf(row.name)),
      tone: "brief" },
    rate: numberColumn("Rate", (row) => (row.rate ? rate(row) : null), (_, row) => row.rate),
    shape: { ...textColumn("Shape", shapeText, (row) => row.shapes && JSON.stringify(row.shapes)),
      tone: "brief" },
    module: textColumn("Module",
      (row) => [row.outer_module, row.module].filter(Boolean).join(" / ")),
    site: textColumn("Called from", (row) => marked(row, callSite(row)),
      (row) => allWays(row.call_site || row.code)),
    call: textColumn("Call", (row) => row.call),
  };
}

function openCost(parent, row) {
  drawFacts(parent, [
    ["Name", row.name],
    ["Operator", row.operator !== row.name && row.operator],
    ["Shapes", row.shapes && JSON.stringify(row.shapes)],
    ["Grid", row.grid && JSON.stringify(row.grid)],
    ["Called from", row.call_site],
    [`Line ${row.line}`, row.source],
  ]);
  const noun = row.instances ? "instance" : "stack";
  drawRowStacks(parent, row.stacks, row.call_site || row.name, noun);
}

function tablesOfWork(view, c) {
  const { report, rowsOf } = view;
  const group = report.has_device ? "Device" : "Operators";
  const work = report.has_device ? "kernel" : "operator";
  const table = (title, about, rows, columns) => ({ group, title, about, rows, columns });
  const costs = (title, about, rows, ...columns) => (
    table(title, about, rows, [c.share(rows), c.time, ...columns])
  );
  const calls = rowsOf("calls").map((row, i) => ({ ...row, rate: view.rates[i] }));
  const layers = d3.sort(rowsOf("layers"), (row) => -row.inclusive_ns)
    .map((row) => (row.instances ? row : { ...row, median_ns: null, most_ns: null }));
  return [
    table("Calls", `Each ${work}, apart for each line of code that launches it.`, calls,
      [c.share(calls), c.each, c.calls, c.kernel, c.site, c.module, c.category, c.rate, c.shape]),
    costs("Kernels", "Each kernel, from wherever it is launched.",
      report.has_device ? rowsOf("kernels") : [], c.count, c.kernel, c.category),
    costs("Operators", "The work by PyTorch's operator, such as aten::mm.",
      rowsOf("ops"), c.count, c.name("Operator"), c.category),
    costs("Code", "The work by the innermost function that is not a library's.",
      rowsOf("frames"), c.count, c.name("Code")),
    table("Layers", "The work by class of module. Inside includes inner modules, and Own does " +
      "not. Median and Most compare the N instances.", layers, [
      c.share(layers, "inclusive_ns"), timeColumn("Inside", "inclusive_ns"),
      timeColumn("Own", "ns"), c.name("Layer"), numberColumn("N", (row) => row.instances || null),
      timeColumn("Median", "median_ns"), timeColumn("Most", "most_ns"),
      textColumn("Costliest", (row) => row.costliest),
    ]),
    costs("Sequence", `The ${work}s of one typical layer, in the order in which they run.`,
      rowsOf("sequence"), c.kernel, c.site, c.module, c.category, c.shape),
    costs("Categories", "The work by its kind, such as matrix products (gemm) or attention.",
      rowsOf("categories"), c.count, c.name("Category")),
    costs("Ranges", "The work by the innermost range that the program has marked.",
      rowsOf("ranges").filter((row, i, all) => all.length > 1 || row.name !== "(no range)"),
      c.count, c.name("Range")),
  ];
}

function tablesOfHost({ rowsOf }, c) {
  const costs = (title, about, rows, ...columns) => (
    { group: "Host", title, about, rows, columns: [c.share(rows), c.time, ...columns] }
  );
  return [
    costs("Host", "Each function's own time, on the threads that run the steps.",
      rowsOf("host"), c.count, c.name("The host is in")),
    costs("Idle", "What the host was doing while the device had nothing to do.",
      rowsOf("idle"), c.name("The device waits for"), c.call),
    costs("Waits", "Where the host waits for the device to catch up.",
      rowsOf("waits"), c.count, c.name("The host waits in"), c.call),
  ];
}

function tablesOfTime({ trace, report, steps }) {
  const work = (title, key) => (
    numberColumn(title, (row) => (report.role ? null : row[key]), timeText)
  );
  function openStep(parent, step) {
    if (step.timeline === null) {
      parent.append("p").attr("class", "hint").text("The page has no timeline of this step.");
    } else {
      drawStep(parent, trace, step);
    }
  }
  return [{
    group: "Time",
    title: "Steps",
    about: "Each step, in order. Work adds up its kernels, and Busy counts overlaps once.",
    rows: steps,
    columns: [
      textColumn("Step", (row) => row.label), textColumn("Stage", (row) => row.stage),
      timeColumn("Start", "start_ns"), timeColumn("Length", "wall_ns"),
      work("Work", "device_ns"), work("Busy", "busy_ns"),
      numberColumn("Stall", (row) => row.stall_ns || null, timeText),
      numberColumn("Requests", (row) => row.requests), numberColumn("Tokens", (row) => row.tokens),
    ],
    open: openStep,
  }, {
    group: "Time",
    title: "Longest gaps",
    about: "The longest times in which the device had nothing to do.",
    rows: report.gaps,
    columns: [
      timeColumn("Idle", "ns"), textColumn("Ended by", (row) => row.before),
      textColumn("The launching thread was in", (row) => row.doing),
    ],
    open: null,
  }];
}

function drawTables(parent, view, top) {
  const c = columnsOf(view);
  const tables = [...tablesOfWork(view, c), ...tablesOfHost(view, c), ...tablesOfTime(view)]
    .filter(({ rows }) => rows.length);
  if (!tables.length) {
    return;
  }
  const [section, header] = addSection(parent, "tables", "Tables");
  const holder = section.append("div");
  addSwitch(header, "Table", tables, tables[0], (table) => {
    const { title, about, rows, columns, open = openCost } = table;
    holder.text("").append("p").attr("class", "about")
      .text(`${about} Choose a title to sort${open ? ", or a row to open it" : ""}.`);
    drawTable(holder, rows, columns, { id: title, top, filterKey: "filter", open });
  });
}
