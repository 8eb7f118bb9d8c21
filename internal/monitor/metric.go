package monitor

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// JobLabel names a job. Prometheus keeps "job" for its own.
const JobLabel = "job_name"

// A Metric is a family of series, whose values are read at each scrape.
type Metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// Gauge describes a metric that goes up and down. Its name gets the prefix "tideway_".
func Gauge(name, help string, labels ...string) Metric {
	return Metric{prometheus.NewDesc("tideway_"+name, help, labels, nil), prometheus.GaugeValue}
}

// Counter is like [Gauge], for a metric that only rises until it is reset.
func Counter(name, help string, labels ...string) Metric {
	return Metric{Gauge(name, help, labels...).desc, prometheus.CounterValue}
}

// Emit gives one series to a scrape, with a value for each of the metric's labels.
type Emit func(m Metric, value float64, labels ...string)

// Bool is 1 for true and 0 for false.
func Bool(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

type collector func(Emit)

// Describe promises nothing, since series come and go with jobs.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c(func(m Metric, value float64, labels ...string) {
		for i := range labels {
			labels[i] = strings.ToValidUTF8(labels[i], "\uFFFD")
		}
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
	})
}
