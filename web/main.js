// Draws the JSON in the page: that of `trace report` or of `trace diff`.
/* global drawDiff, drawReports */
"use strict";

const pageData = JSON.parse(document.querySelector("script").textContent);
(pageData.traces ? drawReports : drawDiff)(d3.select("body").append("main"), pageData);
