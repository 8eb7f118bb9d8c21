// Lines over time. All charts share one cursor.

import { h, svg } from "./dom.js";
import { clock, most, seconds } from "./format.js";
import { choose, view } from "./view.js";

/** The least round number that is not below a value, in the largest of some units that it reaches. */
function ceiling(value, units = [[1]]) {
  const [unit] = units.findLast(([size]) => value >= size) ?? units[0];
  const inUnit = Math.max(value / unit, 1);
  const power = 10 ** Math.floor(Math.log10(inUnit));
  return unit * power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= inUnit);
}

/** Cuts points into stretches that were measured without a break. */
function stretches(points, gap) {
  const all = [];
  points.forEach((p, i) => {
    if (!i || p.attempt !== points[i - 1].attempt || p.at - points[i - 1].at > gap) all.push([]);
    all.at(-1).push(p);
  });
  return all;
}

/** Draws one field of some points in a box of 100 by 100, which is stretched to fit. */
function plot(points, field, { from, to, top, gap }, tone) {
  return stretches(points, gap).map((stretch) => {
    const at = stretch.filter((p) => p[field] != null).map((p) => [(100 * (p.at - from)) / (to - from), 100 - (100 * p[field]) / top]);
    const line = `M${[at[0], ...at].map((xy) => xy?.map((n) => n.toFixed(2))).join("L")}`;
    return at.length > 0 && svg("g", { class: tone }, svg("path.area", { d: `${line}V100H${at[0][0]}Z` }), svg("path.line", { d: line }));
  });
}

const stretched = (...children) => svg("svg.plot", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, children);

export function sparkline(points, field) {
  const scale = { from: points.at(-1).at - 120_000, to: points.at(-1).at, top: 1.1 * most(points, (p) => p[field]) || 1, gap: 10_000 };
  return svg("svg.spark", { "aria-hidden": "true" }, svg("line.rule", { x2: "100%", y1: "100%", y2: "100%" }), stretched(plot(points, field, scale, "first")));
}

/**
 * A card with the lines of some [field, label] series, and their values at the cursor or else at the end.
 * That of a job which is not live ends where its figures do.
 */
export function chart({ title, series, format, units, none }, all, present, live) {
  const now = live ? present : (all.at(-1)?.at ?? present);
  const gap = Math.max(10_000, 10 * view.span);
  const from = now - 1000 * view.span;
  const points = all.filter((p) => p.at >= from - gap);
  const top = ceiling(1.05 * most(series, ([field]) => most(points, (p) => p[field])), units);
  const moment = view.cursor === null ? now : from + view.cursor * (now - from);
  const nearest = points.findLast((p) => p.at <= moment);
  const known = nearest && moment - nearest.at <= gap;
  const value = (field) => (known ? points.findLast((p) => p.at <= moment && p.attempt === nearest.attempt && p[field] != null)?.[field] : null);
  const drawn = points.some((p) => p[series[0][0]] != null);
  const tones = ["first", "second"];
  const across = (time) => `${(100 * (time - from)) / (now - from)}%`;
  return h("section.card.chart",
    h("h3", title),
    h("div.readings", series.map(([field, label], i) => h("span", { class: tones[i] }, h("b", format(value(field))), label && h("small", h("i.dot"), label)))),
    svg("svg.canvas", { role: "img", "aria-label": `${title} over time`, onpointermove: point, onpointerleave: () => choose({ cursor: null }) },
      [0, 50, 100].map((y) => svg("line.rule", { x2: "100%", y1: `${y}%`, y2: `${y}%` })),
      stretched(series.map(([field], i) => plot(points, field, { from, to: now, top, gap }, tones[i]))),
      points.map((p, i) => i > 0 && p.at >= from && p.attempt !== points[i - 1].attempt &&
        svg("line.restart", { x1: across(p.at), x2: across(p.at), y2: "100%" }, svg("title", `Attempt ${p.attempt}`))),
      drawn ? svg("text", { y: -5, x: "100%", "text-anchor": "end" }, format(top)) : svg("text", { x: "50%", y: "32%", "text-anchor": "middle" }, points.length ? none : "No figures in this time"),
      view.cursor !== null && svg("line.cursor", { x1: across(moment), x2: across(moment), y2: "100%" })),
    h("footer", h("span", now === present ? `${seconds(view.span)} ago` : clock(from)), h("span", moment === present ? "now" : clock(moment))));
}

function point(event) {
  const box = event.currentTarget.getBoundingClientRect();
  choose({ cursor: Math.max(0, Math.min((event.clientX - box.left) / box.width, 1)) });
}
