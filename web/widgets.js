// What the parts of the page share: units, switches, and tables that sort and filter.
// Names come from a trace, so they enter the page only through text() and attr().
/* exported timeText, percentText, countText, addWarnings, addSwitch, addSearch, onResize */
/* exported numberColumn, timeColumn, textColumn, shortNameColumn, drawTable */
"use strict";

function timeText(ns) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];
  const rounded = Number(ns.toPrecision(3));
  const [size, unit] = units.find(([least]) => Math.abs(rounded) >= least) || [1, "ns"];
  return `${Number((rounded / size).toPrecision(3))} ${unit}`;
}

function percentText(part, whole, digits = 1) {
  return `${((100 * part) / (whole || 1)).toFixed(digits)}%`;
}

function countText(count) {
  return count.toLocaleString("en", { maximumFractionDigits: 2 });
}

function addWarnings(parent, texts) {
  for (const text of texts) {
    parent.append("p").attr("class", "warning").text(text);
  }
}

/** A button for each choice, by its `title`. It calls `show` at once, and after each click. */
function addSwitch(parent, name, choices, first, show) {
  const buttons = parent.append("div").attr("class", "switch").attr("role", "group")
    .attr("aria-label", name)
    .selectAll("button").data(choices).join("button").text((choice) => choice.title);
  function choose(chosen) {
    buttons.attr("aria-pressed", (choice) => choice === chosen);
    show(chosen);
  }
  buttons.on("click", (_, choice) => choose(choice));
  choose(first);
}

/** Returns a function that gives what was typed, in lower case. */
function addSearch(parent, name, changed) {
  const input = parent.append("input").attr("type", "search").attr("placeholder", name)
    .attr("aria-label", name).on("input", changed);
  return () => input.property("value").toLowerCase();
}

/** A later call with the same name replaces this one, as its drawing does. */
function onResize(name, redraw) {
  let width = window.innerWidth;
  d3.select(window).on(`resize.${name}`, () => {
    // A phone's height changes as it scrolls.
    if (width !== window.innerWidth) {
      width = window.innerWidth;
      redraw();
    }
  });
}

// A column has a `title`, and functions of a row: the `value` to sort by (null for none), its
// `text`, and perhaps the `full` text that this is short for, and the cell's class, `tone`.

function numberColumn(title, value, format = countText) {
  const text = (row) => (value(row) === null ? "" : format(value(row), row));
  return { title, value, text, isNumber: true };
}

function timeColumn(title, key) {
  return numberColumn(title, (row) => row[key], timeText);
}

function textColumn(title, text, full) {
  return { title, value: (row) => text(row) || null, text: (row) => text(row) || "", full };
}

/** Kernels that differ only in their templates have one short name, so later ones get a number. */
function shortNameColumn(title, rows) {
  const namesakes = d3.rollup(rows, (same) => [...new Set(same.map((row) => row.name))],
    (row) => row.short_name);
  function text({ name, short_name: shortName }) {
    const place = namesakes.get(shortName).indexOf(name);
    return place > 0 ? `${shortName} #${place + 1}` : shortName;
  }
  return textColumn(title, text, (row) => row.name);
}

function sortRows(rows, { column, isDescending }) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = column.isNumber ? d3.ascending : collator.compare;
  const known = rows.filter((row) => column.value(row) !== null);
  known.sort((a, b) => (isDescending ? -1 : 1) * compare(column.value(a), column.value(b)));
  return [...known, ...rows.filter((row) => column.value(row) === null)];
}

/** A click or Enter on a row shows what `open` draws under it, and another hides that. */
function letRowsOpen(lines, columnCount, open) {
  function toggle(line, row) {
    const wasOpen = line.getAttribute("aria-expanded") === "true";
    line.setAttribute("aria-expanded", !wasOpen);
    if (wasOpen) {
      line.nextSibling.remove();
      return;
    }
    const details = d3.create("tr").attr("class", "details");
    open(details.append("td").attr("colspan", columnCount).append("div"), row);
    line.after(details.node());
  }
  lines.attr("tabindex", 0).attr("aria-expanded", false)
    .on("click", (event, row) => toggle(event.currentTarget, row))
    .on("keydown", (event, row) => event.key === "Enter" && toggle(event.currentTarget, row));
}

/** Shows the first `top` rows after sorting and filtering them all. Empty columns are left out. */
function drawTable(parent, rows, allColumns, { top = Infinity, canFilter = true, open } = {}) {
  const columns = allColumns.filter((column) => rows.some((row) => column.value(row) !== null));
  const term = canFilter ? addSearch(parent, "Filter", () => fill()) : () => "";
  const table = parent.append("div").attr("class", "scroller").append("table");
  const heads = table.append("thead").append("tr").selectAll("th").data(columns).join("th")
    .classed("number", (column) => column.isNumber);
  const body = table.append("tbody");
  const rest = parent.append("p").attr("class", "hint rest");
  let order = null;

  const fullText = (column, row) => (column.full && column.full(row)) || null;
  const matches = (row) => columns.some((column) => (
    `${column.text(row)}\n${fullText(column, row) || ""}`.toLowerCase().includes(term())
  ));

  function fill() {
    const found = term() ? rows.filter(matches) : rows;
    const shown = (order ? sortRows(found, order) : found).slice(0, top);
    body.selectAll("tr").remove();
    const lines = body.selectAll("tr").data(shown).join("tr");
    for (const column of columns) {
      lines.append("td").attr("class", column.tone).classed("number", column.isNumber)
        .attr("title", (row) => fullText(column, row)).text(column.text);
    }
    if (open) {
      letRowsOpen(lines, columns.length, open);
    }
    rest.text(shown.length < rows.length ? `${shown.length} of ${rows.length} rows.` : "");
  }

  heads.append("button").text((column) => column.title).on("click", (_, column) => {
    const isAgain = order && order.column === column;
    order = { column, isDescending: isAgain ? !order.isDescending : column.isNumber };
    const direction = order.isDescending ? "descending" : "ascending";
    heads.attr("aria-sort", (other) => (other === column ? direction : null));
    fill();
  });
  fill();
}
