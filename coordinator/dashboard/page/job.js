// A job's page: what holds it back, its graph, its charts, and a tab for each kind of detail.

import { chart } from "./chart.js";
import { checkpointsTab } from "./checkpoints.js";
import { h } from "./dom.js";
import { endsTab } from "./ends.js";
import { backlogOf, chainsOf } from "./figures.js";
import { ago, between, bytes, byteUnits, count, moment, plural, rate, rough, seconds, sum, timeUnits } from "./format.js";
import { graphCard } from "./graph.js";
import { choices, pill } from "./parts.js";
import { tasksTab } from "./tasks.js";
import { failuresTab, lettersTab, logsTab } from "./trouble.js";
import { choose, linkTo, view } from "./view.js";

const sixHours = 6 * 3600;
const spans = [[120, "2 min"], [600, "10 min"], [sixHours, "6 h"]];

const charts = [
  { title: "Throughput", series: [["read", "read"], ["written", "written"]], format: rate },
  { title: "Event-time lag", series: [["lag"]], format: seconds, units: timeUnits, none: "No source has a watermark" },
  { title: "Checkpoint time", series: [["took"]], format: seconds, units: timeUnits, none: "No checkpoint in this time" },
  { title: "Checkpoint size", series: [["stored", "in all"], ["changed", "new"]], format: bytes, units: byteUnits, none: "No checkpoint in this time" },
];

const tabs = [
  { id: "tasks", label: "Tasks", draw: tasksTab },
  { id: "ends", label: "Sources and sinks", draw: endsTab, badge: (d) => d.graph.steps.filter((s) => s.kind === "sink" && backlogOf(d.report, s.name).error).length },
  { id: "checkpoints", label: "Checkpoints", draw: checkpointsTab },
  { id: "letters", label: "Dead letters", draw: lettersTab, topic: "letters", badge: (d) => sum(Object.values(d.totals.dead ?? {})) },
  { id: "failures", label: "Failures", draw: failuresTab, badge: (d) => d.job.failures?.length },
  { id: "logs", label: "Logs", draw: logsTab, topic: "logs" },
  { id: "details", label: "Details", draw: detailsTab },
];

const tabAt = (place) => tabs.find((tab) => tab.id === place.tab) ?? tabs[0];

/** What the page has to ask for. It cannot be drawn without the first. */
export const topicsOf = (place) => ["job", view.span === sixHours && "hours", tabAt(place).topic].filter(Boolean);

export function jobPage(feeds, place) {
  const data = feeds.job.data;
  const { job, state, now } = data;
  const [chains, chosen] = [chainsOf(data), tabAt(place)];
  const points = (view.span === sixHours ? feeds.hours?.data : data.points) ?? [];
  const silence = data.report && between(data.report.at, now);
  return h("div.stack",
    h("div.title", h("h1", job.name), pill(state), silence > 10 && pill("waiting", `last heard ${ago(data.report.at, now)}`),
      h("p.quiet", [`attempt ${job.attempts ?? 0}`, plural(job.spec.parallelism, "slot"), `${count(sum(Object.values(data.totals.read ?? {})))} read`,
        `submitted ${ago(job.submitted, now)}`].join("  ·  "))),
    whyCard(data),
    graphCard(data, chains),
    h("div.heading", h("h2", "History"), choices(spans, view.span, (span) => choose({ span }))),
    h("div.charts", charts.map((c) => chart(c, points, Date.parse(now), !job.ended))),
    h("section.card",
      h("nav.tabs", { "aria-label": "Details" }, tabs.map((tab) =>
        h("a", { href: linkTo(place.job, tab.id), "aria-current": tab === chosen && "page" }, tab.label, tab.badge?.(data) > 0 && h("span.tag.warn", rough(tab.badge(data)))))),
      h("div.panel", chosen.draw({ ...data, chains }, feeds[chosen.topic]))));
}

function whyCard({ why, state }) {
  const brief = 3;
  const calm = why[0].startsWith("Nothing is holding") || ["finished", "stopped", "cancelled"].includes(state);
  return h("section.why", { class: state === "failed" ? "bad" : !calm ? "warn" : state === "running" ? "good" : "idle" },
    h("h2", "Why"),
    h("ul", why.slice(0, view.verbose ? why.length : brief).map((sentence) => h("li", sentence))),
    why.length > brief && h("button", { onclick: () => choose({ verbose: !view.verbose }) }, view.verbose ? "Less" : `${why.length - brief} more`));
}

function detailsTab({ job, totals }) {
  const facts = [
    ["Run", job.run], ["Submitted", moment(job.submitted)], ["Ended", job.ended && moment(job.ended)],
    ["Workers", job.attempt?.hosts.map((host) => `${host.name} (${plural(host.slots, "slot")})`).join(", ")],
    ["Binary", `${job.spec.binary.slice(0, 12)} for ${job.spec.platform}`], ["Arguments", job.spec.args?.join(" ")],
    ["Storage", job.storage], ["Started from", job.from?.location],
  ];
  const list = (pairs) => h("dl", pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]));
  const counters = Object.entries(totals.counters ?? {}).map(([name, n]) => [name, count(n)]);
  return [counters.length > 0 && [h("h3", "Counters"), list(counters)], h("h3", "This run"), list(facts)];
}
