// The tab for a job's two ends: its sources' progress, and its sinks' backlogs and breakers.

import { h } from "./dom.js";
import { backlogOf, total } from "./figures.js";
import { bytes, count, moment, nanoseconds, percent, sum } from "./format.js";
import { meter, pill, table } from "./parts.js";

export function endsTab({ graph, report, totals }) {
  const ofKind = (kind) => graph.steps.filter((step) => step.kind === kind);
  return [
    h("h3", "Sinks"),
    table(["Name", "Breaker", ">Backlog", ">Size", ">Given", ">Dropped", "Guarantee", "Last error"], ofKind("sink").map((s) => sinkRow(s, report, totals))),
    h("h3", "Sources"),
    table(["Name", "Progress", ">Splits", ">Read", "Furthest behind", ">Its watermark", ">Quiet for", "Last error"], ofKind("source").map((s) => sourceRow(s, report, totals))),
  ];
}

const failure = (error) => (error ? h("span.prose.bad", error) : h("span.quiet", "–"));

function sinkRow({ name, guarantee }, report, totals) {
  const backlog = backlogOf(report, name);
  return [
    h("span.name.clip", { title: name }, name), backlog.breaker ? pill(backlog.breaker) : "–", count(backlog.records), bytes(backlog.bytes),
    count(total(totals.written, name)), count(total(totals.dropped, name)), guarantee, failure(backlog.error),
  ];
}

function sourceRow({ name, bounded }, report, totals) {
  const shares = (report?.tasks ?? []).map((t) => t.source).filter((source) => source?.step === name);
  const splits = shares.flatMap((s) => s.behind ?? []).sort((a, b) => new Date(a.watermark ?? 0) - new Date(b.watermark ?? 0));
  const [last] = splits;
  const progress = sum(shares, (s) => s.offset) / sum(shares, (s) => s.size);
  return [
    h("span.name.clip", { title: name }, name),
    progress >= 0 ? h("span.row", meter([progress, "first"]), percent(progress)) : bounded ? "bounded" : "unbounded",
    shares.length ? `${count(sum(shares, (s) => s.splits - s.done))} open` : "–",
    count(total(totals.read, name)),
    last ? h("code.clip", { title: last.id }, last.id) : "–", moment(last?.watermark), nanoseconds(last?.quiet),
    failure(splits.find((s) => s.error)?.error),
  ];
}
