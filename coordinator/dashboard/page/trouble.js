// The tabs for dead letters, failures and logs.

import { h } from "./dom.js";
import { ago, clock, count, moment, plural } from "./format.js";
import { awaiting, empty, table } from "./parts.js";

export function lettersTab({ job, totals }, feed) {
  const steps = Object.entries(totals.dead ?? {});
  if (!steps.length) return empty("No dead letters", "A record that cannot be decoded, is late or is refused would show here, with the reason.");
  return [
    h("div.chips", steps.map(([step, n]) => h("span.row", h("span.name.clip", step), h("span.tag.warn", count(n)))),
      h("span.quiet", "To list or export them all: ", h("code", `tideway dead-letters ${job.name}`))),
    awaiting(feed, (letters) => letters.length
      ? [h("h3", plural(letters.length, "recent letter")), h("div.long", table(["Step", "Reason", "Record", "From"], letters.map((l) =>
        [h("span.name.clip", { title: l.step }, l.step), h("span.prose", l.reason), h("code.prose", l.record), h("span.prose.quiet", l.origin)])))]
      : [h("h3", "The first causes"), h("ul.entries", (totals.causes ?? []).map((cause) => h("li", h("pre", cause))))]),
  ];
}

export function failuresTab({ job: { failures }, now }) {
  if (!failures) return empty("No failures", "If an attempt fails, its reason shows here.");
  return h("ul.entries", failures.toReversed().map((f) =>
    h("li", h("div.row", h("b", `Attempt ${f.attempt}`), h("span.quiet", `${moment(f.time)}, ${ago(f.time, now)}`)), h("pre", f.message))));
}

const toneOf = (line) => (/\bERROR\b|^panic: /.test(line) ? "bad" : /\bWARN\b/.test(line) ? "warn" : null);

export const logsTab = (_, feed) => awaiting(feed, ({ lines, missing }) => [
  missing && h("p.chips.warn", `Lines are missing from ${missing.join(", ")}, which did not answer.`),
  lines
    ? h("div.log", { tabindex: 0 }, h("div", lines.map(({ time, worker, attempt, text = "" }) =>
      h("p", h("span.quiet", `${clock(time)} ${worker} #${attempt}`), h("span", { class: toneOf(text) }, text)))))
    : empty("Nothing has been printed", "What the job's processes print shows here."),
]);
