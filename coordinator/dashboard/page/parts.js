// The small pieces that pages are made of.

import { h, svg } from "./dom.js";

const tones = {
  running: "good", ready: "good", closed: "good", leader: "info", finished: "info",
  starting: "warn", waiting: "warn", leaving: "warn", probing: "warn", failed: "bad", down: "bad", open: "bad",
};

/** A state of a job, a node or a breaker. */
export const pill = (state, text = state) => h("span.pill", { class: tones[state] ?? "idle" }, h("i.dot"), text);

export const card = (title, aside, ...body) => h("section.card", h("header", h("h2", title), aside), body);

export const empty = (title, text, command) => h("div.empty", h("strong", title), text && h("p", text), command && h("code", command));

/** A heading that starts with ">" is for numbers. */
export function table(headings, rows) {
  const align = (i) => ({ class: headings[i].startsWith(">") && "number" });
  return h("div.scroll", h("table",
    h("thead", h("tr", headings.map((text, i) => h("th", align(i), text.replace(">", ""))))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell, i) => h("td", align(i), cell)))))));
}

/** A bar of [share, tone] parts, laid end to end. */
export function meter(...parts) {
  let x = 0;
  return svg("svg.meter", { "aria-hidden": "true" }, parts.map(([share, tone]) => {
    const width = 100 * Math.max(0, Math.min(share || 0, 1));
    return svg("rect", { class: tone, x: `${(x += width) - width}%`, width: `${width}%`, height: "100%" });
  }));
}

/** Buttons for some [value, label] options, of which one is chosen. */
export const choices = (options, chosen, pick) =>
  h("div.choices", options.map(([value, label]) => h("button", { "aria-pressed": `${value === chosen}`, onclick: () => pick(value) }, label)));

/** Shows a topic's data, or why there is none. */
export const awaiting = (feed, show) =>
  feed?.data ? show(feed.data) : feed?.problem ? empty("This cannot be read", feed.message) : h("div.ghost");
