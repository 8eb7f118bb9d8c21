// Sums a job's tasks up by chain and by sink.

import { between, most, sum } from "./format.js";

/** The shares of time from which a chain counts as busy, and as held back, as `tideway why` has them. */
export const busyShare = 0.8, blockedShare = 0.3;

/** A count from one of the job's totals, whose names are users' own. */
export const total = (counts = {}, name) => (Object.hasOwn(counts, name) ? counts[name] : 0);

/** A step without state is named for its kind and place. */
export const isUnnamed = (step) => step.name.startsWith(`${step.kind} at `);

/** The steps that share a task, with their tasks. A chain has the worst of its tasks' shares and watermarks. */
export function chainsOf({ graph, report, rates }) {
  const tasksOf = Map.groupBy(report?.tasks ?? [], (t) => t.chain);
  return [...Map.groupBy(graph.steps, (s) => s.chain)].map(([id, steps]) => {
    const tasks = (tasksOf.get(id) ?? []).map((t) => ({ ...t, rate: rates?.[id]?.[t.index] })).sort((a, b) => a.index - b.index);
    const watermark = tasks.map((t) => t.watermark).filter(Boolean).sort((a, b) => new Date(a) - new Date(b))[0];
    const [busy, blocked] = [most(tasks, (t) => t.busy), most(tasks, (t) => t.blocked)];
    return {
      id, steps, tasks, watermark, busy, blocked,
      rate: rates?.[id] && sum(tasks, (t) => t.rate),
      lag: watermark && between(watermark, report.at),
      strain: busy >= busyShare ? "busy" : blocked >= blockedShare ? "blocked" : null,
    };
  });
}

/** A sink's backlog, with the worst of its breakers. It has no breaker while the job has no attempt. */
export function backlogOf(report, step) {
  const boxes = (report?.tasks ?? []).flatMap((t) => t.outboxes ?? []).filter((o) => o.step === step);
  const { breaker, error } = boxes.find((o) => o.error) ?? boxes[0] ?? {};
  return breaker ? { breaker, error, records: sum(boxes, (o) => o.records), bytes: sum(boxes, (o) => o.bytes) } : {};
}
