package telemetry

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// scraperHeader comes with each request of Prometheus, and of the collectors that work as it does.
const scraperHeader = "X-Prometheus-Scrape-Timeout-Seconds"

// newMetricsHandler serves a scraper through zeroAtFirst, and anyone else the values as they are.
func newMetricsHandler(source prometheus.Gatherer) http.Handler {
	plain := promhttp.HandlerFor(source, promhttp.HandlerOpts{})
	scraped := promhttp.HandlerFor(&zeroAtFirst{source: source, seen: map[string]bool{}}, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get(scraperHeader) == "" {
			plain.ServeHTTP(w, req)
		} else {
			scraped.ServeHTTP(w, req)
		}
	})
}

// zeroAtFirst gives each of brood's counters and histograms as zero the first time that it is gathered.
//
// A series comes to exist with its first event, since its labels are not known before. But rate and increase
// count only what is added between two scrapes, so they would miss all that happened before the first one.
// This way the second scrape brings it.
type zeroAtFirst struct {
	source prometheus.Gatherer

	mu   sync.Mutex
	seen map[string]bool // by name and labels
}

func (z *zeroAtFirst) Gather() ([]*dto.MetricFamily, error) {
	z.mu.Lock()
	defer z.mu.Unlock()
	families, err := z.source.Gather()
	for _, family := range families {
		if !strings.HasPrefix(family.GetName(), "brood_") {
			continue
		}
		for _, series := range family.GetMetric() {
			key := seriesKey(family, series)
			if !z.seen[key] {
				z.seen[key] = true
				setToZero(series)
			}
		}
	}
	return families, err
}

func seriesKey(family *dto.MetricFamily, series *dto.Metric) string {
	var key strings.Builder
	key.WriteString(family.GetName())
	for _, label := range series.GetLabel() {
		fmt.Fprintf(&key, " %s=%q", label.GetName(), label.GetValue())
	}
	return key.String()
}

// setToZero leaves a gauge as it is.
func setToZero(series *dto.Metric) {
	if series.GetCounter() != nil {
		series.Counter.Value = new(0.0)
	}
	if histogram := series.GetHistogram(); histogram != nil {
		histogram.SampleCount = new(uint64(0))
		histogram.SampleSum = new(0.0)
		for _, bucket := range histogram.GetBucket() {
			bucket.CumulativeCount = new(uint64(0))
		}
	}
}
