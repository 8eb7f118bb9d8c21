// The first page: jobs, nodes and slots.

import { sparkline } from "./chart.js";
import { h } from "./dom.js";
import { ago, count, plural, rate, rough, seconds, sum } from "./format.js";
import { card, empty, meter, pill, table } from "./parts.js";
import { linkTo } from "./view.js";

const urgency = ["failed", "waiting", "starting", "running", "stopped", "finished", "cancelled"];

export function clusterPage({ now, cluster: { nodes }, jobs }) {
  const [coordinators, workers] = ["coordinator", "worker"].map((role) => nodes.filter((n) => n.role === role));
  const [used, slots] = [sum(workers, (n) => n.used), sum(workers, (n) => n.slots)];
  const inState = (state) => jobs.filter((j) => j.state === state).length;
  const others = urgency.filter((state) => state !== "running" && inState(state)).map((state) => `${inState(state)} ${state}`);
  const latest = (j) => j.points?.findLast((p) => new Date(now) - p.at < 10_000);
  const sorted = jobs.toSorted((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state));
  return h("div.stack",
    h("div.title", h("h1", "Cluster")),
    h("div.tiles",
      tile("Jobs running", count(inState("running")), "", others.join(", ") || (jobs.length ? "and no others" : "none submitted")),
      tile("Records read", rough(sum(jobs, (j) => latest(j)?.read)), "a second", "by all jobs"),
      tile("Slots in use", count(used), `of ${count(slots)}`, meter([used / slots, "first"])),
      tile("Coordinators up", count(coordinators.filter((n) => n.state !== "down").length), `of ${coordinators.length}`,
        `${coordinators.find((n) => n.state === "leader")?.name ?? "none"} leads`)),
    card("Jobs", null, jobs.length
      ? table(["Name", "State", "Throughput", ">Lag", ">Read", ">Dead letters", ">Slots", ">Checkpoint", ">Submitted"], sorted.map((j) => jobRow(j, latest(j), now)))
      : empty("No jobs yet", "A job shows here as soon as it is submitted.", "tideway submit ./my-job")),
    card("Nodes", h("span.quiet", `${plural(coordinators.length, "coordinator")}, ${plural(workers.length, "worker")}`),
      table(["Name", "State", "Address", "Platform", "Slots"], nodes.map(nodeRow)),
      !workers.length && empty("No workers", "Jobs wait until one joins.", `tideway worker --data DIR --join ${coordinators[0].address}`)));
}

const tile = (title, value, unit, note) => h("section.card.tile", h("h3", title), h("p", h("b", value), unit), h("div.quiet", note));

const jobRow = (j, latest, now) => [
  h("a.name", { href: linkTo(j.name) }, j.name),
  h("span.row", { title: j.waiting && `Waiting for ${j.waiting}` }, pill(j.state), j.sinkDown && pill("down", "a sink is down")),
  latest ? h("span.row", h("span.rate", rate(latest.read)), sparkline(j.points, "read")) : "–",
  seconds(latest?.lag),
  count(j.read),
  h("span", { class: j.dead ? "warn" : "quiet" }, count(j.dead)),
  count(j.parallelism),
  ago(j.checkpoint, now),
  ago(j.submitted, now),
];

const nodeRow = (n) => [
  h("span.name", n.name),
  pill(n.state),
  h("code", n.address),
  n.platform ?? "–",
  n.slots ? h("span.row", meter([n.used / n.slots, "first"]), `${n.used ?? 0} of ${n.slots}`) : "–",
];
