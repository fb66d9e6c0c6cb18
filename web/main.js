// Draws the data in the page: that of `trace report` or of `trace diff`.
/* global drawDiff, drawReports */
/* exported pageData */
"use strict";

const pageData = JSON.parse(document.querySelector("script").textContent);
(pageData.traces ? drawReports : drawDiff)(d3.select("body").append("main"));
d3.select("#plain").remove();
// Our own changes to the address raise no event, so this one is the reader's.
window.addEventListener("hashchange", () => location.reload());
