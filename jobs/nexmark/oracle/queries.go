package oracle

import "slices"

// The right answers, computed the plainest way: no watermarks, no streaming.
// Windows are [start, end) and aligned to the Unix epoch.

const (
	windowSize  = 10_000 // ms
	windowSlide = 2_000
	sessionGap  = 10_000
)

var queries = map[string]func(seed, events int64, out *digest){
	"q1": convertPrices, "q3": localSellers, "q5": hotAuctions, "q7": highestBid,
	"q8": newSellers, "q11": bidderSessions, "ledger": ledger,
}

func windowEnd(t, size int64) int64 { return t/size*size + size }

// Rows: auction, bidder, converted price, time.
func convertPrices(seed, events int64, out *digest) {
	for i := range events / 50 * 46 {
		b := bidAt(seed, i)
		out.add(b.Auction, b.Bidder, b.Price*908/1000, b.Time)
	}
}

// A join with no time bound. Rows: auction, seller, seller's name.
func localSellers(seed, events int64, out *digest) {
	for i := range events / 50 * 3 {
		a := auctionAt(seed, i)
		p := personAt(seed, a.Seller)
		if a.Category == 10 && (p.State == "OR" || p.State == "ID" || p.State == "CA") {
			out.add(a.ID, p.ID, text(p.Name))
		}
	}
}

// Per sliding window, the auction with most bids; ties go to the lowest id.
// Rows: window end, auction, bids.
func hotAuctions(seed, events int64, out *digest) {
	counts := map[int64]map[int64]int64{}
	for i := range events / 50 * 46 {
		b := bidAt(seed, i)
		for end := windowEnd(b.Time, windowSlide); end <= b.Time+windowSize; end += windowSlide {
			if counts[end] == nil {
				counts[end] = map[int64]int64{}
			}
			counts[end][b.Auction]++
		}
	}
	for end, byAuction := range counts {
		var best, most int64
		for id, n := range byAuction {
			if n > most || n == most && id < best {
				best, most = id, n
			}
		}
		out.add(end, best, most)
	}
}

// Rows: end of the tumbling window, highest price.
func highestBid(seed, events int64, out *digest) {
	highest := map[int64]int64{}
	for i := range events / 50 * 46 {
		b := bidAt(seed, i)
		end := windowEnd(b.Time, windowSize)
		highest[end] = max(highest[end], b.Price)
	}
	for end, price := range highest {
		out.add(end, price)
	}
}

// People who joined and opened an auction in one tumbling window, each once.
// Rows: window end, person, name.
func newSellers(seed, events int64, out *digest) {
	seen := make([]bool, events/50)
	for i := range events / 50 * 3 {
		a := auctionAt(seed, i)
		p := personAt(seed, a.Seller)
		if end := windowEnd(p.Time, windowSize); end == windowEnd(a.Time, windowSize) && !seen[p.ID] {
			seen[p.ID] = true
			out.add(end, p.ID, text(p.Name))
		}
	}
}

// Rows: bidder, first bid's time, last bid's time plus the gap, bids.
func bidderSessions(seed, events int64, out *digest) {
	times := make([][]int64, events/50)
	for i := range events / 50 * 46 {
		b := bidAt(seed, i)
		times[b.Bidder] = append(times[b.Bidder], b.Time)
	}
	for bidder, ts := range times {
		slices.Sort(ts)
		first := 0
		for i, t := range ts {
			if i == len(ts)-1 || ts[i+1]-t >= sessionGap {
				out.add(int64(bidder), ts[first], t+sessionGap, int64(i-first+1))
				first = i + 1
			}
		}
	}
}

// Keyed state read and written once per event, over events/4 evenly drawn
// accounts. An engine keeps each account's payment count and balance.
// Rows, one per payment: account, its count so far.
func ledger(seed, events int64, out *digest) {
	counts := make([]int64, events/4)
	for i := range events {
		p := paymentAt(seed, i, events/4)
		counts[p.Account]++
		out.add(p.Account, counts[p.Account])
	}
}
