// The tab that shows how evenly each chain's tasks are loaded, and their hot keys.

import { h } from "./dom.js";
import { blockedShare, isUnnamed } from "./figures.js";
import { bytes, count, moment, most, percent, rate, sum } from "./format.js";
import { empty, meter, table } from "./parts.js";

/** How many of a chain's tasks are listed. They are those with the most records. */
const listed = 8;
/** How many times the mean a task must take to stand out. */
const uneven = 1.25;

export function tasksTab({ chains, state, report }) {
  if (!report?.tasks) return empty("No tasks are running", report ? "They are about to report." : `The job is ${state}.`);
  return h("div.tasks", table(["Chain", ">Task", "Share of records", ">Rate", ">Records", ">Busy", ">Held back", ">State", ">Watermark", "Hot key"], chains.flatMap(rows)));
}

function rows({ steps, tasks }) {
  const all = sum(tasks, (t) => t.records);
  const skew = all ? (most(tasks, (t) => t.records) * tasks.length) / all : 1;
  const shown = tasks.toSorted((a, b) => b.records - a.records).slice(0, listed).sort((a, b) => a.index - b.index);
  const notes = [skew >= uneven && `skew ${skew.toFixed(1)}×`, shown.length < tasks.length && `top ${listed} of ${tasks.length}`].filter(Boolean);
  return shown.map((t, i) => [
    i === 0 && h("span.row.lead", h("span.name.clip", { title: steps.map((s) => s.name).join(" → ") }, (steps.find((s) => !isUnnamed(s)) ?? steps[0]).name),
      notes.length > 0 && h("span.tag", { class: skew >= uneven ? "warn" : "idle", title: "The largest task's records over the mean" }, notes.join(", "))),
    count(t.index),
    h("span.row", meter([t.records / all, t.records * tasks.length >= uneven * all ? "warn" : "first"]), percent(t.records / all)),
    rate(t.rate),
    count(t.records),
    percent(t.busy),
    h("span", { class: t.blocked >= blockedShare && "held" }, percent(t.blocked)),
    h("span", { title: `${bytes(t.memory)} in memory, ${bytes(t.spilled)} on disk` }, bytes(t.memory + t.spilled)),
    moment(t.watermark),
    t.hotKey ? h("span.row", h("code.clip", { title: t.hotKey }, t.hotKey), h("span.tag.warn", percent(t.hotShare))) : h("span.quiet", "–"),
  ]);
}
