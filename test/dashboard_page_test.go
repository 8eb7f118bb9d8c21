//go:build services && unix

package test

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tideway/tideway/internal/devcluster"
)

const rawMarkup = `<img src=x onerror="document.title='broken'">`

// markup matches what the hostile shop puts in everything, even as JSON writes it.
const markup = `(<|\\u003c)img src=x onerror=`

// faults lists what is wrong with the drawing of a graph.
const faults = `(() => {
	const boxes = [...document.querySelectorAll("foreignObject")].map(e => e.getBBox()), found = new Set();
	const inside = (p, b) => p.x > b.x + 1 && p.x < b.x + b.width - 1 && p.y > b.y && p.y < b.y + b.height;
	for (const a of boxes) for (const b of boxes) if (a !== b && a.x === b.x && a.y <= b.y && a.y + a.height > b.y) found.add("boxes overlap");
	for (const wire of document.querySelectorAll(".bed")) {
		for (let at = 0, end = wire.getTotalLength(); at < end; at += 20) {
			const p = wire.getPointAtLength(at);
			if (boxes.some(b => inside(p, b))) found.add("a wire crosses a box");
		}
	}
	return "faults: " + [...found];
})()`

// layouts lays out seeded graphs of 30 boxes, some of them with loops, and lists what is wrong with them.
const layouts = `(window.laidOut ??= import("./layout.js").then(({ layOut }) => {
	let seed = 1;
	const below = n => (seed = seed * 48271 % 2147483647) % n, found = new Set();
	for (let round = 0; round < 40; round++) {
		const boxes = Array.from({ length: 30 }, () => ({ height: 40 + below(200) })), edges = [];
		const link = (from, to) => edges.push({ from: boxes[from], to: boxes[to], exit: below(40), entry: 20 });
		for (let i = 1; i < 30; i++) for (let n = below(3); n > 0; n--) link(Math.max(0, i - 1 - below(1 + round)), i);
		if (round % 4 === 0) [link(5, 6), link(6, 5), link(7, 7)];
		const size = layOut(boxes, edges, 100, 1000), lanes = edges.flatMap(e => e.lanes);
		for (const a of boxes) {
			if (!(a.x >= 0 && a.y >= 0 && a.x + 100 <= size.width && a.y + a.height <= size.height)) found.add("outside in " + round);
			for (const b of [...boxes, ...lanes]) if (a !== b && a.x === b.x && a.y <= b.y && a.y + a.height >= b.y) found.add("overlap in " + round);
		}
		if (round % 4 && edges.some(e => e.from.x >= e.to.x)) found.add("backwards in " + round);
	}
	window.laidOut = "faults: " + [...found];
}))`

// longestLine is the points in the first chart's longest line.
const longestLine = `Math.max(...[...document.querySelectorAll(".chart:first-child .line")].map(e => e.getAttribute("d").split("L").length - 1))`

func TestTheDashboardShowsAHostileJobAsText(t *testing.T) {
	c := newCluster(t, 3, 2)
	leader := c.leader()
	follower := c.Coordinators[slices.IndexFunc(c.Coordinators, func(n *devcluster.Node) bool { return n != leader })]
	page, b := "http://"+follower.Address+"/", c.browser()
	b.visit(page)
	b.shows("main", "This page needs its link")
	b.picture("locked", false)
	b.visit(strings.TrimSpace(c.tideway("dashboard", "--address", follower.Address)))
	b.shows("main", "No jobs yet", `coordinator-\w+\s+leader`, `0of 4`)
	b.picture("empty", false)
	if visited := fmt.Sprint(b.call[fields]("Page.getNavigationHistory", nil)["entries"]); regexp.MustCompile(` url:\S*token`).MatchString(visited) {
		t.Errorf("the tab's history has the token: %s", visited)
	}

	c.tideway("submit", binary("shop"), "--parallelism", "2", "--checkpoint-interval", "200ms", "--", "--hostile", "--regions", "8")
	_, _, _ = c.try("tideway", submitting("broken", 1, probe("broken", "--fault", "panic", "--password", "hunter22")...)...) // The page shows how it fares.
	c.refused("cannot name a job", "submit", binary("shop"), "--name", rawMarkup)
	c.tideway("savepoint", "shop", "--to", rawMarkup)
	b.shows("main", `shop\s+running\s+a sink is down\s+[\d.K]+/s`, `broken\s+failed`)
	b.picture("cluster", false)

	b.click("shop")
	b.shows(".why", `Sink "alerts" cannot deliver.*`+markup)
	b.shows(".graph", markup+`.*score`, `alerts\s+\S+ stuck`, `[1-9][\d.K]*/s`, `watermark −`, `region 7`)
	b.await(`document.querySelectorAll(".box li").length`, `^3[0-9]$`)
	b.await(faults, "^faults: $")
	for _, tab := range [][]string{
		{"Tasks", markup + `.*PRIVATE acme`, `skew \d`},
		{"Sources and sinks", `alerts\s+(open|probing)\s+[1-9].*[\s\S]*` + markup + `.*the pager refuses`, markup + `.*till-\d`},
		{"Checkpoints", `The newest took`, `1-\d+`, markup},
		{"Dead letters", `recent letter`, markup + `.*the card has expired`, `"Customer":"` + markup},
		{"Failures", `No failures`},
		{"Details", `large "orders"\s+[1-9]`, `--hostile`},
		{"Logs", markup + `.*the shop is open`},
	} {
		b.click(tab[0])
		b.shows(".panel", tab[1:]...)
		b.await(`document.querySelectorAll("main img").length + document.title`, "^0shop · Tideway$")
		b.picture(tab[0], true)
	}
	b.display(1360, 900, "dark")
	b.click("Fit")
	b.await(`(e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)(document.querySelector(".graph"))`, "true")
	b.picture("fit", false)

	b.await(longestLine+" > 1", "true")
	b.await(`window.old = true`, "true")
	b.do("Page.reload", nil)
	b.await(`!window.old && document.querySelector(".chart") && (window.atFirst ??= `+longestLine+`) > 1`, "true")
	b.display(390, 800, "dark")
	b.await(`document.documentElement.scrollWidth + getComputedStyle(document.documentElement).backgroundColor`, `^390rgb\(11, 16, 22\)`)
	b.picture("narrow", true)
	b.display(1360, 900, "dark")
	b.click("Switch between light and dark")
	b.await(`getComputedStyle(document.documentElement).backgroundColor`, `^rgb\(244, 246, 248\)`)

	b.visit(page + "#job=" + url.QueryEscape(rawMarkup))
	b.shows("main", `there is no job "`+markup)
	b.visit(page + "#job=broken&tab=failures")
	b.shows(".panel", `Attempt 3`, `the database refused \*\*\*`)
	b.shows(".why", "It failed in the same way")
	b.picture("failed", true)

	b.visit(page + "#job=shop")
	b.shows("h1", "shop")
	follower.Kill()
	b.shows("body", "Disconnected", "This is how things stood", "region 7")
	b.picture("disconnected", false)
	c.start(follower)
	b.shows(".top", "Live")
}

// With -pictures this takes the manual's picture, once the charts have filled.
func TestTheDashboardShowsBackPressure(t *testing.T) {
	c := newCluster(t, 1, 2)
	orders, work := "2000", "200ms"
	if *pictures != "" {
		orders, work = "20000", "12ms"
	}
	c.tideway("submit", binary("shop"), "--parallelism", "2", "--", "--rate", orders, "--work", work)
	b := c.browser()
	b.visit(strings.TrimSpace(c.tideway("dashboard")))
	b.click("shop")
	b.shows(".graph", `\d+% held back`)
	b.shows(".why", "causes back-pressure")
	b.await(`document.querySelectorAll(".box.busy, .box.blocked").length > 1 && !!document.querySelector(".wire.held")`, "true")
	b.await(faults, "^faults: $")
	b.shows(".charts", `[\d.K]+/s\s*read`, `Event-time lag\s+\d`, `Checkpoint time\s+\d`)
	if *pictures != "" {
		b.await(longestLine+" > 60", "true")
		b.shows(".graph", `\d+% held back`)
		b.display(1360, 852, "light")
		b.picture("dashboard", false)
	}
	b.await(layouts, "^faults: $")
	b.await(`(e => e.dispatchEvent(new PointerEvent("pointermove", {clientX: e.getBoundingClientRect().right - 1})) && document.querySelectorAll(".cursor").length)(document.querySelector(".canvas"))`, "^4$")
	// A cursor that stayed would lie before the first figure, if there is only one.
	b.await(`document.querySelector(".canvas").dispatchEvent(new PointerEvent("pointerleave")) && document.querySelectorAll(".cursor").length`, "^0$")
	b.click("6 h")
	b.shows(".charts", "6 h ago")
	b.click("2 min")
	c.tideway("cancel", "shop")
	b.shows("main", "It is cancelled", "No tasks are running", `[\d.K]+/s\s*read`)
}
