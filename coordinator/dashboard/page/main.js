// Keeps the page fresh: asks for what the present place needs, and draws it.

import { adoptToken, ask } from "./api.js";
import { clusterPage } from "./cluster.js";
import { h, patch } from "./dom.js";
import { frame, loadingPage, problemPage } from "./frame.js";
import { jobPage, topicsOf } from "./job.js";
import { place } from "./view.js";

/** The milliseconds between two questions on a topic. Dead letters cost a listing of storage. */
const pace = { cluster: 1000, job: 1000, logs: 2000, hours: 15_000, letters: 30_000 };

/** The latest on each topic, for the job in the address. Data outlasts a lost connection. */
let feeds = {};
let feedsJob;

const topics = () => (place().job ? topicsOf(place()) : ["cluster"]);

function refresh() {
  if (feedsJob !== place().job) [feeds, feedsJob] = [{}, place().job];
  for (const topic of topics()) {
    const feed = (feeds[topic] ??= { due: 0 });
    if (feed.due > performance.now() || (document.hidden && feed.data)) continue;
    feed.due = Infinity;
    ask(topic, feedsJob ?? "").then(({ data, problem, message }) => {
      Object.assign(feed, { problem, message, due: performance.now() + (problem ? 2000 : pace[topic]) });
      if (!problem) Object.assign(feed, { data: data ?? [], heard: Date.now() });
      else if (problem !== "offline") feed.data = undefined;
      draw();
    });
  }
}

function draw() {
  const { job } = place();
  const main = feeds[topics()[0]] ?? {};
  const page = main.data ? (job ? jobPage(feeds, place()) : clusterPage(main.data)) : main.problem ? problemPage(main) : loadingPage();
  document.title = job ? `${job} · Tideway` : "Tideway";
  patch(document.getElementById("app"), h("div", frame(job, main, page)));
}

function move() {
  adoptToken();
  if (feedsJob !== place().job) scrollTo(0, 0);
  refresh();
  draw();
}

for (const event of ["hashchange", "choice", "resize"]) addEventListener(event, move);
setInterval(refresh, 250);
move();
