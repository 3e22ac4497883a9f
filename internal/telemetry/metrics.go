package telemetry

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

// maxSeries bounds one metric's label sets, whatever models are named in spawns.
const maxSeries = 2000

var secondsBuckets = []float64{0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}

var measuring atomic.Bool

// Measuring reports whether metrics are collected.
func Measuring() bool { return measuring.Load() }

// StartMetrics turns metrics on, and returns the handler that serves them to Prometheus.
func StartMetrics(ctx context.Context, service string) (http.Handler, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	about, err := newResource(ctx, service)
	if err != nil {
		return nil, err
	}
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(exporter), sdkmetric.WithResource(about), sdkmetric.WithCardinalityLimit(maxSeries)))
	measuring.Store(true)
	return newMetricsHandler(registry), nil
}

// Instruments makes metrics, and gathers the errors of doing so.
type Instruments struct {
	meter metric.Meter
	err   error
}

// NewInstruments starts a set of metrics.
func NewInstruments() *Instruments { return &Instruments{meter: otel.Meter(scope)} }

// Err returns what went wrong in making them.
func (m *Instruments) Err() error { return m.err }

// Counter makes a counter of whole things.
func (m *Instruments) Counter(name, help string) metric.Int64Counter {
	counter, err := m.meter.Int64Counter(name, metric.WithDescription(help))
	m.err = errors.Join(m.err, err)
	return counter
}

// FloatCounter makes a counter of fractions.
func (m *Instruments) FloatCounter(name, help string) metric.Float64Counter {
	counter, err := m.meter.Float64Counter(name, metric.WithDescription(help))
	m.err = errors.Join(m.err, err)
	return counter
}

// Seconds makes a histogram of durations, from a millisecond to ten minutes.
func (m *Instruments) Seconds(name, help string) metric.Float64Histogram {
	histogram, err := m.meter.Float64Histogram(name, metric.WithDescription(help), metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(secondsBuckets...))
	m.err = errors.Join(m.err, err)
	return histogram
}

// Amount makes a gauge that is read at each scrape, and whose series add up. Those past maxSeries are summed as one.
func (m *Instruments) Amount(name, help string, read func(metric.Float64Observer)) {
	_, err := m.meter.Float64ObservableUpDownCounter(name, metric.WithDescription(help),
		metric.WithFloat64Callback(func(_ context.Context, to metric.Float64Observer) error {
			read(to)
			return nil
		}))
	m.err = errors.Join(m.err, err)
}

// Gauge makes a gauge that is read at each scrape.
func (m *Instruments) Gauge(name, help string, read func(metric.Int64Observer)) {
	_, err := m.meter.Int64ObservableGauge(name, metric.WithDescription(help),
		metric.WithInt64Callback(func(_ context.Context, to metric.Int64Observer) error {
			read(to)
			return nil
		}))
	m.err = errors.Join(m.err, err)
}
