// Numbers and times as people read them. What was not measured is a dash.

const measured = (format) => (value) => (value == null || Number.isNaN(Number(value)) ? "–" : format(Number(value)));
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

/** Writes a value in the largest of some [size, name] units that it reaches. */
const inUnits = (units) => measured((value) => {
  const [size, name] = units.findLast(([size]) => value >= size) ?? units[0];
  return `${digits.format(value / size)} ${name}`;
});

export const count = measured((n) => n.toLocaleString("en"));
export const rough = measured((n) => compact.format(n >= 10 ? Math.round(n) : n.toFixed(1)));
export const rate = measured((n) => `${rough(n)}/s`);
export const percent = measured((share) => `${Math.round(100 * share)}%`);
export const plural = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;

export const byteUnits = ["B", "KiB", "MiB", "GiB", "TiB"].map((name, i) => [1024 ** i, name]);
export const timeUnits = [[0.001, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "days"]];
export const bytes = inUnits(byteUnits);
export const seconds = inUnits(timeUnits);
export const nanoseconds = measured((n) => seconds(n / 1e9));

export const between = (from, to) => Math.max(0, (new Date(to) - new Date(from)) / 1000);

export function ago(time, now) {
  if (!time) return "–";
  const age = between(time, now);
  const [size] = timeUnits.findLast(([size]) => age >= size) ?? [];
  return age < 2 ? "just now" : `${seconds(Math.floor(age / size) * size).replace(/^1 days/, "1 day")} ago`;
}

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const moment = (time) => (time ? new Date(time).toLocaleString("sv") : "–");

export const sum = (list, of = (n) => n) => list.reduce((total, item) => total + Number(of(item) ?? 0), 0);
export const most = (list, of) => list.reduce((top, item) => Math.max(top, of(item) ?? 0), 0);
