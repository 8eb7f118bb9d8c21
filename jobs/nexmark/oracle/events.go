package oracle

import "fmt"

// Every event is a pure function of (seed, index), so any engine can produce
// the same input at any parallelism. The shapes follow Nexmark: a round holds
// 1 person, 3 auctions and 46 bids, and a few hot ids draw most of the traffic.

const (
	origin      = 1_767_225_600_000 // 2026-01-01T00:00:00Z, in Unix milliseconds
	maxDisorder = 1000              // an event trails its round by less than this many ms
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

func draw(seed, stream, i int64) uint64 { return mix(uint64(seed<<44 + stream<<40 + i)) }

func eventTime(round int64, r uint64) int64 { return origin + round/2 - int64(r>>50)%maxDisorder }

// somePerson is the current hot person 3 times in 4, else one of the newest 1,000.
func somePerson(round int64, r uint64) int64 {
	if r>>1&3 != 0 {
		return round / 100 * 100
	}
	return max(0, round-int64(r>>24&0xFFFF)%1000)
}

func personAt(seed, i int64) person {
	r := draw(seed, 0, i)
	return person{ID: i, Time: eventTime(i, r), Name: names[r&1023], State: states[(r>>10&0xFFFF)%6]}
}

func auctionAt(seed, i int64) auction {
	r := draw(seed, 1, i)
	return auction{
		ID: i, Seller: somePerson(i/3, r), Category: 10 + int64(r>>8&0xFFFF)%5,
		Time: eventTime(i/3, r), Item: items[r>>40&1023],
	}
}

func bidAt(seed, i int64) bid {
	r, round := draw(seed, 2, i), i/46
	newest := 3*round + 2
	target := newest / 100 * 100
	if r&1 != 0 {
		target = max(0, newest-int64(r>>8&0xFFFF)%100)
	}
	return bid{
		Auction: target, Bidder: somePerson(round, r), Price: 100 + int64(mix(r)>>1)%100_000_000,
		Time: eventTime(round, r), URL: urls[r>>40&1023],
	}
}

func paymentAt(seed, i, accounts int64) payment {
	r := draw(seed, 3, i)
	return payment{Account: int64(r>>1) % accounts, Amount: int64(mix(r) & 1023)}
}
