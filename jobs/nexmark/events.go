package main

import (
	"fmt"
	"time"
)

// Every event is a function of the seed and its number. A round has 1 person, 3
// auctions and 46 bids, and a few hot ids draw most of the traffic. Times are Unix
// milliseconds. Package oracle makes the same events with code of its own, on purpose:
// a mistake that both shared would go unseen.
const (
	perRound, auctionsPerRound, bidsPerRound = 50, 3, 46

	origin   = 1_767_225_600_000
	disorder = time.Second
)

type person struct {
	ID, Time    int64
	Name, State string
}

type auction struct {
	ID, Seller, Category, Time int64
	Item                       string
}

type bid struct {
	Auction, Bidder, Price, Time int64
	URL                          string
}

type payment struct{ Account, Amount int64 }

var (
	states = [6]string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	names  = table("person-%04d")
	items  = table("lot %04d, boxed, collection only")
	urls   = table("https://auctions.example/listing/%04d/item.htm?query=1")
)

func table(format string) (t [1024]string) {
	for i := range t {
		t[i] = fmt.Sprintf(format, i)
	}
	return t
}

// mix is the SplitMix64 step.
func mix(x uint64) uint64 {
	x += 0x9E3779B97F4A7C15
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// events is the input for one seed.
type events struct{ seed, count int64 }

func (e *events) draw(stream, i int64) uint64 { return mix(uint64(e.seed<<44 + stream<<40 + i)) }

func eventTime(round, r uint64) int64 {
	return origin + int64(round/2) - int64(uint32(r>>50)%uint32(disorder/time.Millisecond))
}

// hotOrRecent picks the current hot id, or one of the newest few if cold is 1. It
// has no branch, as the processor could not predict one.
func hotOrRecent(newest uint64, back uint32, cold uint64) int64 {
	hot, recent := int64(newest/100*100), max(0, int64(newest)-int64(back))
	return hot ^ (hot^recent)&-int64(cold)
}

func somePerson(round, r uint64) int64 {
	return hotOrRecent(round, uint32(r>>24&0xFFFF)%1000, (r>>1&3-1)>>63)
}

func (e *events) person(i int64, p *person) {
	r := e.draw(0, i)
	p.ID, p.Time, p.Name, p.State = i, eventTime(uint64(i), r), names[r&1023], states[(r>>10&0xFFFF)%6]
}

func (e *events) auction(i int64, a *auction) {
	r, round := e.draw(1, i), uint64(i)/auctionsPerRound
	a.ID, a.Seller, a.Category = i, somePerson(round, r), 10+int64((r>>8&0xFFFF)%5)
	a.Time, a.Item = eventTime(round, r), items[r>>40&1023]
}

func (e *events) bid(i int64, b *bid) {
	r, round := e.draw(2, i), uint64(i)/bidsPerRound
	b.Auction, b.Bidder = hotOrRecent(auctionsPerRound*round+2, uint32(r>>8&0xFFFF)%100, r&1), somePerson(round, r)
	b.Price, b.Time, b.URL = 100+int64((mix(r)>>1)%100_000_000), eventTime(round, r), urls[r>>40&1023]
}

func (e *events) payment(i int64, p *payment) {
	r := e.draw(3, i)
	p.Account, p.Amount = int64((r>>1)%uint64(max(1, e.count/4))), int64(mix(r)&1023)
}
