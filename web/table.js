// A table that sorts and filters, and whose rows open.
/* global addSearch, address, countText, hasWords, timeText */
/* exported numberColumn, timeColumn, textColumn, shortNameColumn, drawTable */
"use strict";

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
function letRowsOpen(lines, columnCount, open, key, numberOf) {
  function toggle(line, row) {
    const wasOpen = line.getAttribute("aria-expanded") === "true";
    line.setAttribute("aria-expanded", !wasOpen);
    if (wasOpen) {
      line.nextSibling.remove();
      return false;
    }
    const details = d3.create("tr").attr("class", "details");
    line.after(details.node());
    open(details.append("td").attr("colspan", columnCount).append("div"), row);
    return true;
  }
  function choose(event, row) {
    address.set(key, toggle(event.currentTarget, row) ? numberOf(row) : null);
  }
  lines.attr("tabindex", 0).attr("aria-expanded", false)
    // Selecting a cell's text, to copy it, ends in a click too.
    .on("click", (event, row) => getSelection().isCollapsed && choose(event, row))
    .on("keydown", (event, row) => event.key === "Enter" && choose(event, row));
  lines.filter((row) => numberOf(row) === address.get(key))
    .each((row, i, nodes) => toggle(nodes[i], row));
}

/**
 * Shows the first `top` rows after sorting and filtering them all. Empty columns are left out.
 * The address keeps the filter under `filterKey`, and the order and the open row under `id`.
 */
function drawTable(parent, rows, allColumns, { id, top = Infinity, filterKey, open }) {
  const columns = allColumns.filter((column) => rows.some((row) => column.value(row) !== null));
  const words = filterKey ? addSearch(parent, "Filter", filterKey, () => fill()) : () => [];
  const table = parent.append("div").attr("class", "scroller").append("table");
  const heads = table.append("thead").append("tr").selectAll("th").data(columns).join("th")
    .classed("number", (column) => column.isNumber);
  const body = table.append("tbody");
  const rest = parent.append("p").attr("class", "hint rest").attr("aria-live", "polite");
  const numbers = new Map(rows.map((row, i) => [row, `${i + 1}`]));

  const fullText = (column, row) => (column.full && column.full(row)) || "";
  const shortTexts = (row) => columns.map((column) => column.text(row)).join("\n");
  const matches = (row) => hasWords(
    `${shortTexts(row)}\n${columns.map((column) => fullText(column, row)).join("\n")}`, words(),
  );

  /** A cell shows its full text if only that has a word of the filter. */
  function cellText(column, row) {
    const hidden = words().filter((word) => !hasWords(shortTexts(row), [word]));
    const isNeeded = hidden.some((word) => hasWords(fullText(column, row), [word]));
    return isNeeded ? fullText(column, row) : column.text(row);
  }

  function chosenOrder() {
    const [, minus, title] = (address.get(`${id}.sort`) || "").match(/^(-?)([^]*)/);
    const column = columns.find((each) => each.title === title);
    return column && { column, isDescending: Boolean(minus) };
  }

  function fill() {
    const order = chosenOrder();
    const direction = order && order.isDescending ? "descending" : "ascending";
    heads.attr("aria-sort", (column) => (order && column === order.column ? direction : null));
    const found = words().length ? rows.filter(matches) : rows;
    const shown = (order ? sortRows(found, order) : found).slice(0, top);
    body.selectAll("tr").remove();
    const lines = body.selectAll("tr").data(shown).join("tr");
    for (const column of columns) {
      lines.append("td").attr("class", column.tone).classed("number", column.isNumber)
        .attr("data-title", column.title).text((row) => cellText(column, row));
    }
    if (open) {
      letRowsOpen(lines, columns.length, open, `${id}.row`, (row) => numbers.get(row));
    }
    rest.text(shown.length < rows.length ? `${shown.length} of ${rows.length} rows.` : "");
  }

  heads.append("button").text((column) => column.title).on("click", (_, column) => {
    const order = chosenOrder();
    const isDescending = order && order.column === column ? !order.isDescending : column.isNumber;
    address.set(`${id}.sort`, `${isDescending ? "-" : ""}${column.title}`);
    fill();
  });
  fill();
}
