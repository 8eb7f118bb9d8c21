package main

import (
	"cmp"
	"time"

	"github.com/tideway/tideway/connectors/generate"
	"github.com/tideway/tideway/stream"
)

// A query's rows are each reduced to a hash, for the digest.
type query func(input) stream.Stream[row]

var queries = map[string]query{
	"q1": convertPrices, "q3": localSellers, "q5": hotAuctions, "q7": highestBid,
	"q8": newSellers, "q11": bidderSessions, "ledger": ledger,
}

const (
	windowSize  = 10 * time.Second
	windowSlide = 2 * time.Second
	sessionGap  = 10 * time.Second
)

// input makes the streams that a query reads.
type input struct {
	*events
	job  *stream.Job
	rate float64
}

// read adds a stream with so many events to a round, of those that the query reads.
func read[T any](in input, name string, n, of int64, fill func(int64, *T), at func(T) time.Time) stream.Stream[T] {
	source := stream.Throttle(generate.Source(in.count/perRound*n, fill), in.rate*float64(n)/float64(of))
	return stream.Read(in.job, name, source, stream.EventTime(at).MaxDelay(disorder))
}

func (in input) bids() stream.Stream[bid] {
	return read(in, "bids", bidsPerRound, bidsPerRound, in.bid, func(b bid) time.Time { return time.UnixMilli(b.Time) })
}

func (in input) peopleAndAuctions() (stream.Stream[person], stream.Stream[auction]) {
	const both = 1 + auctionsPerRound
	return read(in, "people", 1, both, in.person, func(p person) time.Time { return time.UnixMilli(p.Time) }),
		read(in, "auctions", auctionsPerRound, both, in.auction, func(a auction) time.Time { return time.UnixMilli(a.Time) })
}

// Each bid, with its price in another currency.
func convertPrices(in input) stream.Stream[row] {
	return stream.Map(in.bids(), func(b bid) row { return row(0).with(b.Auction).with(b.Bidder).with(b.Price * 908 / 1000).with(b.Time) })
}

// The auctions in category 10 of sellers from three states, whenever they joined.
func localSellers(in input) stream.Stream[row] {
	type seller struct {
		ID   int64
		Name string
	}
	type lot struct{ ID, Seller int64 }
	people, auctions := in.peopleAndAuctions()
	local := stream.FilterMap(people, func(p person) (seller, bool) {
		return seller{p.ID, p.Name}, p.State == "OR" || p.State == "ID" || p.State == "CA"
	})
	lots := stream.FilterMap(auctions, func(a auction) (lot, bool) { return lot{a.ID, a.Seller}, a.Category == 10 })
	return stream.Join(stream.KeyBy(local, func(s seller) int64 { return s.ID }), stream.KeyBy(lots, func(l lot) int64 { return l.Seller }),
		"local lots", stream.Global(), func(s seller, l lot) row { return row(0).with(l.ID).with(s.ID).with(text(s.Name)) })
}

type tally = stream.Result[int64, int64]

// For each sliding window, the auction with most bids; of those, the lowest.
func hotAuctions(in input) stream.Stream[row] {
	type heat struct{ Auction, Bids int64 }
	byAuction := stream.KeyBy(in.bids(), func(b bid) int64 { return b.Auction })
	counts := stream.Aggregate(byAuction, "bids per auction", stream.Sliding(windowSize, windowSlide), stream.Count[bid]())
	heats := stream.Map(counts, func(t tally) heat { return heat{t.Key, t.Value} })
	most := stream.MaxBy(func(a, b heat) int {
		if a.Bids != b.Bids {
			return cmp.Compare(a.Bids, b.Bids)
		}
		return cmp.Compare(b.Auction, a.Auction)
	})
	hottest := stream.Aggregate(stream.All(heats), "hottest", stream.Tumbling(windowSlide), most) // One sliding window ends in each.
	return stream.Map(hottest, func(r stream.Result[struct{}, heat]) row {
		return row(0).with(r.Window.End.UnixMilli()).with(r.Value.Auction).with(r.Value.Bids)
	})
}

// The highest bid of each window.
func highestBid(in input) stream.Stream[row] {
	highest := stream.Aggregate(stream.All(in.bids()), "highest", stream.Tumbling(windowSize), stream.Max(func(b bid) int64 { return b.Price }))
	return stream.Map(highest, func(r stream.Result[struct{}, int64]) row { return row(0).with(r.Window.End.UnixMilli()).with(r.Value) })
}

// The people who joined and opened an auction in one window.
func newSellers(in input) stream.Stream[row] {
	type newcomer struct {
		ID   int64
		Name string
	}
	type seller struct{ ID, End int64 }
	people, auctions := in.peopleAndAuctions()
	newcomers := stream.Map(people, func(p person) newcomer { return newcomer{p.ID, p.Name} })
	bySeller := stream.KeyBy(auctions, func(a auction) int64 { return a.Seller })
	counts := stream.Aggregate(bySeller, "auctions per seller", stream.Tumbling(windowSize), stream.Count[auction]())
	sellers := stream.Map(counts, func(t tally) seller { return seller{t.Key, t.Window.End.UnixMilli()} })
	return stream.Join(stream.KeyBy(newcomers, func(n newcomer) int64 { return n.ID }), stream.KeyBy(sellers, func(s seller) int64 { return s.ID }),
		"new sellers", stream.Tumbling(windowSize), func(n newcomer, s seller) row { return row(0).with(s.End).with(n.ID).with(text(n.Name)) })
}

// The bids in each of a bidder's sessions.
func bidderSessions(in input) stream.Stream[row] {
	byBidder := stream.KeyBy(in.bids(), func(b bid) int64 { return b.Bidder })
	sessions := stream.Aggregate(byBidder, "sessions", stream.Sessions(sessionGap), stream.Count[bid]())
	return stream.Map(sessions, func(t tally) row {
		return row(0).with(t.Key).with(t.Window.Start.UnixMilli()).with(t.Window.End.UnixMilli()).with(t.Value)
	})
}

type account struct{ Payments, Balance int64 }

func (a *account) pay(c *stream.Context[int64, row], p payment) error {
	a.Payments++
	a.Balance += p.Amount
	c.Emit(row(0).with(p.Account).with(a.Payments))
	return nil
}

// Each payment, with the number that its account has made.
func ledger(in input) stream.Stream[row] {
	payments := stream.Read(in.job, "payments", stream.Throttle(generate.Source(in.count, in.payment), in.rate))
	return stream.Process(stream.KeyBy(payments, func(p payment) int64 { return p.Account }), "accounts", (*account).pay, nil)
}
