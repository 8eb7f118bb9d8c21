// What is around every page, and what stands in for one that cannot be shown.

import { h, svg } from "./dom.js";
import { clock } from "./format.js";
import { empty } from "./parts.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
}

export function frame(job, feed, page) {
  const stale = feed.problem === "offline" && feed.data;
  const [tone, word] = { offline: ["bad", "Disconnected"], locked: ["warn", "Locked"] }[feed.problem] ??
    (feed.data || feed.problem ? ["good", "Live"] : ["idle", "Connecting"]);
  return [
    h("header.top",
      h("nav", { "aria-label": "Place" },
        h("a.brand", { href: "#" }, h("img", { src: "icon.svg", alt: " ", "aria-hidden": "true" }), "Tideway"),
        job && [h("a.crumb", { href: "#" }, "Jobs"), h("span.crumb.here", job)]),
      h("span.link", { class: tone, role: "status" }, h("i.dot"), word),
      h("button.icon", { onclick: switchTheme, "aria-label": "Switch between light and dark", title: "Light or dark" },
        svg("svg", { viewBox: "0 0 16 16" }, svg("circle", { cx: 8, cy: 8, r: 6 }), svg("path", { d: "M8 2a6 6 0 0 1 0 12z" })))),
    h("div.alarm", { role: "alert" }, stale && `${feed.message} This is how things stood at ${clock(feed.heard)}. The page keeps trying.`),
    h("main", { class: stale && "stale" }, page),
  ];
}

export const loadingPage = () => h("div.stack", { "aria-busy": "true", "aria-label": "Loading" }, h("div.ghost.line"), h("div.ghost"), h("div.ghost"));

export const problemPage = ({ problem, message }) =>
  h("section.card.lone", {
    locked: empty("This page needs its link", "A link carries a token that lasts for a day. To get a new one, run:", "tideway dashboard"),
    offline: empty("The cluster cannot be reached", `${message} The page keeps trying.`),
    refused: [empty("There is nothing to show", message), h("a.button", { href: "#" }, "See all jobs")],
  }[problem]);
