// The tab for checkpoints and savepoints.

import { h } from "./dom.js";
import { ago, bytes, count, moment, nanoseconds } from "./format.js";
import { empty, meter, table } from "./parts.js";

export function checkpointsTab({ job: { name, checkpoints, savepoints }, report, now }) {
  return [
    report?.checkpoint && [h("h3", `The newest took ${nanoseconds(report.checkpoint.took)}`), phases(report)],
    h("h3", "Checkpoints that are kept"),
    checkpoints
      ? table(["Id", "Taken", ">Age", ">Size", ">Records read"], checkpoints.toReversed().map((c) =>
        [h("code", c.id), moment(c.time), ago(c.time, now), bytes(c.size ?? 0), count(c.records ?? 0)]))
      : empty("No checkpoint yet"),
    h("h3", "Savepoints"),
    savepoints
      ? table(["Location", "Taken", ">Age", "Made by"], savepoints.toReversed().map((s) =>
        [h("code.prose", s.location), moment(s.time), ago(s.time, now), s.stopped ? "stop" : "savepoint"]))
      : empty("No savepoints", "A savepoint is a copy of the job's state that stays until you delete it.", `tideway savepoint ${name}`),
  ];
}

/** Each phase is that of the slowest task, so they can add up to more than the whole. */
function phases({ checkpoint: { took, reach, encode, upload }, inFlight }) {
  const parts = [
    ["barriers", reach, "first"], ["encoding", encode, "second"], ["upload", upload, "held"], ["commit", Math.max(0, took - reach - encode - upload), "idle"],
  ];
  const whole = Math.max(took, reach + encode + upload);
  return h("div.phases",
    meter(...parts.map(([, time, tone]) => [time / whole, tone])),
    h("div.legend", parts.map(([label, time, tone]) => h("span", { class: tone }, h("i.dot"), `${label} ${nanoseconds(time)}`)),
      inFlight?.took > 2e9 && h("span.tag.warn", `the next has been under way for ${nanoseconds(inFlight.took)}`)));
}
