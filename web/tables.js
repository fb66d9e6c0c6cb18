// The tables of a report: their columns, and which stacks belong to a row.
/* global addSwitch, drawStack, drawTable, numberColumn, percentText, placeText, textColumn */
/* global shortNameColumn, timeColumn, timeText */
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

// These say whether a stack's names, the outermost first, are those of a row.

function hasName(path, text) {
  return path.some((name) => name.name === text || name.class === text);
}

function endsInKernel(path, row) {
  return path[path.length - 1].short_name === row.short_name;
}

/** A frame's line is the level just inside it. */
function isAtLine(path, row) {
  return path.some((name, i) => (
    i > 0 && path[i - 1].name === row.call_site && name.name.includes(`:${row.line}:`)
  ));
}

function isOfCall(path, row) {
  const [module = null, outer = null] = path.filter((name) => name.kind === "module")
    .filter((name) => !name.is_library).map((name) => name.class).reverse();
  return endsInKernel(path, row) && module === row.module && outer === row.outer_module &&
    (!row.line || isAtLine(path, row)) &&
    [row.call_site, row.operator].every((text) => !text || hasName(path, text));
}

/** The row's frame is the innermost of the user's own, and its runtime call, if any, the end. */
function isOwnedBy(path, row) {
  const place = path.map((name) => name.name).lastIndexOf(row.name);
  const last = path[path.length - 1];
  const call = last.kind === "kernel" ? last.name : null;
  return place >= 0 && (!("call" in row) || row.call === call) &&
    path.slice(place + 1).every((name) => name.kind !== "frame" || name.is_library);
}

function columnsOf({ report, nameOf }) {
  const marked = (row, text) => (row.lent_ns ? `*${text}` : text);
  const place = (text) => (nameOf(text) ? placeText(nameOf(text)) : text);
  const frame = (row) => (row.call_site ? place(row.call_site) : row.short_code);
  const line = (row) => `${nameOf(row.call_site).file}:${row.line}: ${row.source || ""}`;
  const callSite = (row) => (row.line ? line(row) : frame(row)) +
    (row.is_compiled ? ` (compiled${row.operator ? ` ${row.operator}` : ""})` : "");
  const rate = (row) => (row.rate.endsWith("FLOP/s") ? row.flops : row.bytes) / row.ns;
  return {
    share(rows, key = "ns") {
      const all = d3.sum(rows, (row) => row.ns);
      return numberColumn("Share", (row) => row[key], (ns) => percentText(ns, all));
    },
    name: (title) => textColumn(title, (row) => marked(row, place(row.name)), (row) => row.name),
    time: timeColumn("Total", "ns"),
    count: numberColumn("Count", (row) => row.count),
    each: numberColumn("A call", (row) => row.ns / row.count, timeText),
    calls: numberColumn(report.steps.length ? "Calls a step" : "Calls",
      (row) => row.count / (report.steps.length || 1)),
    kernel: shortNameColumn(report.has_device ? "Kernel" : "Operator", report.kernels),
    category: textColumn("Category", (row) => row.category),
    rate: numberColumn("Rate", (row) => (row.rate ? rate(row) : null), (_, row) => row.rate),
    shape: textColumn("Shape", shapeText, (row) => row.shapes && JSON.stringify(row.shapes)),
    module: textColumn("Module",
      (row) => [row.outer_module, row.module].filter(Boolean).join(" / ")),
    site: textColumn("Called from", (row) => marked(row, callSite(row)),
      (row) => row.call_site || row.code),
    call: textColumn("Call", (row) => row.call),
  };
}

/** `stacks` names the kind of stack among which `owns` finds those of a row. */
function tablesOf(view) {
  const { report } = view;
  const c = columnsOf(view);
  const isInside = (path, row) => hasName(path, row.name);
  const table = (title, rows, columns, owns, stacks = "device") => (
    { title, rows, columns, owns, stacks }
  );
  const costs = (title, rows, columns, ...rest) => (
    table(title, rows, [c.share(rows), c.time, ...columns], ...rest)
  );
  const calls = report.calls.map((row, i) => ({ ...row, rate: view.rates[i] }));
  const layers = d3.sort(report.layers, (row) => -row.inclusive_ns)
    .map((row) => (row.instances ? row : { ...row, median_ns: null, most_ns: null }));
  return [
    table("Calls", calls,
      [c.share(calls), c.each, c.calls, c.kernel, c.rate, c.shape, c.module, c.site], isOfCall),
    costs("Idle", report.idle, [c.name("The device waits for"), c.call], isOwnedBy, "idle"),
    costs("Host", report.host, [c.count, c.name("The host is in")], isOwnedBy, "host"),
    costs("Waits", report.waits, [c.count, c.name("The host waits in"), c.call],
      isOwnedBy, "waits"),
    table("Layers", layers, [
      c.share(layers, "inclusive_ns"), timeColumn("Inside", "inclusive_ns"),
      timeColumn("Own", "ns"), c.name("Layer"), numberColumn("N", (row) => row.instances || null),
      timeColumn("Median", "median_ns"), timeColumn("Most", "most_ns"),
      textColumn("Costliest", (row) => row.costliest),
    ], isInside),
    costs("Ranges", report.ranges, [c.count, c.name("Range")], isInside),
    costs("Sequence", report.sequence, [c.kernel, c.category, c.shape, c.module, c.site], isOfCall),
    costs("Kernels", report.has_device ? report.kernels : [], [c.count, c.kernel], endsInKernel),
    costs("Code", report.frames, [c.count, c.name("Code")], isOwnedBy),
    costs("Operators", report.ops, [c.count, c.name("Operator")], isInside),
    costs("Categories", report.categories, [c.count, c.name("Category")]),
    table("Steps", report.steps, [
      textColumn("Step", (row) => row.label), textColumn("Stage", (row) => row.stage),
      timeColumn("Start", "start_ns"), timeColumn("Length", "wall_ns"),
      timeColumn("Work", "device_ns"), timeColumn("Busy", "busy_ns"),
    ]),
    table("Longest gaps", report.gaps, [
      timeColumn("Idle", "ns"), textColumn("Ended by", (row) => row.before),
      textColumn("The launching thread was in", (row) => row.doing),
    ]),
  ].filter(({ rows }) => rows.length);
}

function drawTables(parent, view, top) {
  const tables = tablesOf(view);
  if (!tables.length) {
    return;
  }
  const section = parent.append("section").attr("id", "tables");
  const header = section.append("header");
  header.append("h2").text("Tables");
  const holder = section.append("div");
  addSwitch(header, "Table", tables, tables[0], ({ rows, columns, owns, stacks }) => {
    function open(cell, row) {
      if (row.source) {
        cell.append("pre").text(`${row.line}  ${row.source}`);
      }
      drawStack(cell, view.stacksOf(stacks).filter(({ path }) => path.length && owns(path, row)),
        (name) => name.name === (row.call_site || row.name));
    }
    drawTable(holder.text(""), rows, columns, { top, open: owns && open });
  });
  header.append("p").attr("class", "hint").text("Click a title to sort, or a row for its stack.");
}
