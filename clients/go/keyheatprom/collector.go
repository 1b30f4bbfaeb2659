// Package keyheatprom gives a fleet's status to Prometheus's Go client:
//
//	prometheus.MustRegister(keyheatprom.NewCollector(fleet))
package keyheatprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"keyheat"
)

type collector struct{ fleet *keyheat.Fleet }

// NewCollector returns a collector of the keyheat_client_* metrics, labelled with the fleet's name.
func NewCollector(fleet *keyheat.Fleet) prometheus.Collector { return collector{fleet} }

func (c collector) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descriptions)
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	add := func(name, help string, kind prometheus.ValueType, value float64) {
		description := prometheus.NewDesc("keyheat_client_"+name, help, nil, prometheus.Labels{"fleet": c.fleet.Name()})
		metrics <- prometheus.MustNewConstMetric(description, kind, value)
	}
	status, flag := c.fleet.Status(), map[bool]float64{true: 1}
	add("hits_total", "Reads that the local cache answered.", prometheus.CounterValue, float64(status.Hits))
	add("entries", "Cached values.", prometheus.GaugeValue, float64(status.Entries))
	add("size_bytes", "The size of the cached values.", prometheus.GaugeValue, float64(status.Bytes))
	add("hot_keys", "The fleet's hot keys.", prometheus.GaugeValue, float64(status.HotKeys))
	add("in_doubt", "1 while a write could go unseen, so that values are short-lived.", prometheus.GaugeValue, flag[status.InDoubt])
	add("joined", "1 while the store answers and the hot set is current.", prometheus.GaugeValue, flag[status.Joined])
	add("reports_dropped_total", "Key reports that there was no room for.", prometheus.CounterValue, float64(status.DroppedReports))
}
