package main

import (
	"time"

	"github.com/tideway/tideway/stream"
)

// A Payment is a line of the input.
type Payment struct {
	Account string    `json:"account"`
	Cents   int64     `json:"cents"`
	At      time.Time `json:"at"`
}

// An Alert is a large payment that looks like fraud.
type Alert Payment

// Fraud alerts on a payment of over 500 that directly follows one of under 1 on its
// account, less than a minute later.
func Fraud(payments stream.Stream[Payment]) stream.Stream[Alert] {
	byAccount := stream.KeyBy(payments, func(p Payment) string { return p.Account })
	return stream.Process(byAccount.InOrder(), "fraud", (*watch).payment, (*watch).timeout)
}

// A watch is one account's state. An account that is not watched takes no room.
type watch struct{ SawSmall bool }

func (w *watch) payment(c *stream.Context[string, Alert], p Payment) error {
	if w.SawSmall && p.Cents > 500_00 {
		c.Emit(Alert(p))
	}
	c.Clear()
	if p.Cents < 1_00 {
		w.SawSmall = true
		c.SetTimer(stream.Timer{At: p.At.Add(time.Minute)})
	}
	return nil
}

func (w *watch) timeout(c *stream.Context[string, Alert], _ stream.Timer) error {
	c.Clear()
	return nil
}
