// Draws a job's graph: a box for each chain, which is what has figures, with a row for each of its steps.

import { h, svg } from "./dom.js";
import { backlogOf, isUnnamed, total } from "./figures.js";
import { moment, percent, plural, rate, rough, seconds } from "./format.js";
import { layOut } from "./layout.js";
import { card, choices, meter } from "./parts.js";
import { choose, view } from "./view.js";

// graph.css has these sizes too.
const boxWidth = 236, rowHeight = 30, padding = 5, figuresHeight = 62, margin = 20;
/** How far the graph shrinks before it scrolls. */
const legible = 0.78;
/** The gap between columns from which edges are labelled. */
const labelRoom = 110;

export function graphCard(data, chains) {
  const boxes = chains.map((chain) => ({ chain, height: 2 * padding + rowHeight * chain.steps.length + (chain.tasks.length ? figuresHeight : 0) }));
  const rows = new Map(boxes.flatMap((box) => box.chain.steps.map((step, i) => [step.name, { box, y: padding + rowHeight * (i + 0.5) }])));
  const edges = data.graph.steps.flatMap((step) => (step.inputs ?? []).filter((input) => input.route !== "chained").map((input) => {
    const [from, to] = [rows.get(input.from), rows.get(step.name)];
    return { from: from.box, exit: from.y, to: to.box, entry: to.y, title: `${input.from} to ${step.name}, ${input.route}`, route: input.route };
  }));
  const room = (document.querySelector(".stack")?.clientWidth ?? innerWidth) - 2;
  const size = layOut(boxes, edges, boxWidth, room);
  const [width, height] = [size.width + 2 * margin, size.height + 2 * margin];
  const fitting = Math.min(1, room / width, 620 / height);
  const scale = view.fit ? fitting : Math.max(legible, fitting);
  return card("Graph",
    h("div.row",
      data.report && h("span.legend", h("span.first", h("i.dot"), "busy"), h("span.held", h("i.dot"), "back-pressure")),
      fitting < legible && choices([[false, "Scroll"], [true, "Fit"]], view.fit, (fit) => choose({ fit }))),
    h("div.graph", { tabindex: 0, role: "group", "aria-label": "The job's graph" },
      svg("svg", { viewBox: `${-margin} ${-margin} ${width} ${height}`, width: Math.floor(width * scale), height: Math.floor(height * scale) },
        edges.map(wire), size.gapX >= labelRoom && edges.map(routeLabel), boxes.map((box) => drawBox(box, data)), edges.map(plugs))));
}

function wire({ points, from, to, route, title }) {
  const d = points.map(([x, y], i) => {
    const [x0, y0] = points[i - 1] ?? [];
    const bend = x > x0 ? (x - x0) / 2 : 80;
    return i === 0 ? `M${x} ${y}` : i % 2 ? `C${x0 + bend} ${y0} ${x - bend} ${y} ${x} ${y}` : `H${x}`;
  }).join("");
  const held = from.chain.strain === "blocked" && to.chain.strain;
  return svg("g.wire", { class: `${held ? "held" : "first"} ${route === "broadcast" ? "side" : ""}` },
    svg("title", title), svg("path.bed", { d }), from.chain.rate > 0 && to.chain.rate > 0 && svg("path.flow", { d }));
}

function routeLabel({ points: [[x0, y0], [x, y]], route }) {
  const width = 14 + 5.8 * route.length;
  return x > x0 && svg("g.route", { transform: `translate(${(x0 + x) / 2} ${(y0 + y) / 2})` },
    svg("rect", { x: -width / 2, y: -9, width, height: 18, rx: 9 }), svg("text", { y: 3.5 }, route));
}

function plugs({ points }) {
  const [[x0, y0], [x, y]] = [points[0], points.at(-1)];
  return svg("g.plugs", svg("circle", { cx: x0, cy: y0, r: 3 }), svg("path", { d: `M${x - 6} ${y - 4}l7 4l-7 4z` }));
}

function drawBox({ chain, x, y, height }, data) {
  const depths = new Map();
  for (const step of chain.steps) {
    const parent = step.inputs?.find((input) => input.route === "chained")?.from;
    const branches = chain.steps.filter((s) => s.inputs?.some((input) => input.from === parent)).length > 1;
    depths.set(step.name, (depths.get(parent) ?? 0) + (branches ? 1 : 0));
  }
  return svg("foreignObject", { x, y, width: boxWidth, height },
    h("div.box", { class: chain.strain },
      h("ol", chain.steps.map((step) => stepRow(step, depths.get(step.name), data))),
      chain.tasks.length > 0 && figures(chain)));
}

const glyphs = {
  source: "M2 8h9M8 5l3 3-3 3M2 3v10",
  sink: "M8 2v8M5 7l3 3 3-3M3 13h10",
  join: "M2 4c5 0 4 4 8 4h4M2 12c5 0 4-4 8-4",
  aggregate: "M12 3H4l5 5-5 5h8",
  process: "M8 2l5.5 3v6L8 14l-5.5-3V5z",
  filter: "M2.5 4h11M5 8h6M7 12h2",
  route: "M14 4c-5 0-4 4-8 4H2M14 12c-5 0-4-4-8-4",
};
Object.assign(glyphs, { union: glyphs.join, rebalance: glyphs.route, broadcast: glyphs.route });

function stepRow(step, depth, { report, totals }) {
  const unnamed = isUnnamed(step);
  const dead = total(totals.dead, step.name);
  const { error, records } = step.kind === "sink" ? backlogOf(report, step.name) : {};
  return h("li", { class: `depth${Math.min(depth, 3)}`, title: [step.name, step.shape, step.site].filter(Boolean).join("\n") },
    svg("svg.glyph", { viewBox: "0 0 16 16", class: !unnamed && "first" }, svg("path", { d: glyphs[step.kind] ?? "M3 8h10M10 5l3 3-3 3" })),
    h("span.label", { class: unnamed && "unnamed" }, unnamed ? step.kind : step.name),
    error ? h("span.tag.bad", `${rough(records)} stuck`)
      : dead ? h("span.tag.warn", `${rough(dead)} dead`)
      : h("small", unnamed ? step.name.slice(step.kind.length + 4) : step.kind));
}

function figures({ rate: perSecond, busy, blocked, lag, watermark, tasks, strain }) {
  const hot = tasks.some((t) => t.hotKey);
  return h("div.figures",
    h("div", h("b", rate(perSecond)),
      h("span", { class: strain === "blocked" ? "held" : strain && "bad" }, strain === "blocked" ? `${percent(blocked)} held back` : `${percent(busy)} busy`)),
    meter([Math.min(busy, 1 - (strain === "blocked" ? blocked : 0)), strain === "busy" ? "bad" : "first"], [blocked, "held"]),
    h("div", h("span", { title: watermark && `Watermark ${moment(watermark)}` }, watermark ? `watermark −${seconds(lag)}` : "no watermark"),
      h("span", { class: hot && "warn" }, hot ? "hot key" : plural(tasks.length, "task"))));
}
