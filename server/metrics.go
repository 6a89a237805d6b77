package server

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tailrace-cdc/tailrace/internal/version"
)

// metrics gives what the meters already know, so a scrape asks no source or sink.
func (s *Server) metrics() endpoint {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), feedCollector{s})
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
	return func(w http.ResponseWriter, r *http.Request) error {
		handler.ServeHTTP(w, r)
		return nil
	}
}

// feedCollector describes the node's own feeds, so that a sum over a cluster counts each once.
type feedCollector struct{ *Server }

// Describe sends nothing, since the metrics come and go with the feeds.
func (feedCollector) Describe(chan<- *prometheus.Desc) {}

func (s feedCollector) Collect(out chan<- prometheus.Metric) {
	descriptions := map[string]*prometheus.Desc{}
	// emit takes each label's name and then its value.
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
		var names, values []string
		for i := 0; i < len(labels); i += 2 {
			names, values = append(names, labels[i]), append(values, labels[i+1])
		}
		if descriptions[name] == nil {
			descriptions[name] = prometheus.NewDesc("tailrace_"+name, help, names, nil)
		}
		if metric, err := prometheus.NewConstMetric(descriptions[name], kind, value, values...); err == nil { // a label must be UTF-8
			out <- metric
		}
	}
	emit(prometheus.GaugeValue, "build_info", "1, with the version of Tailrace.", 1, "version", version.String())
	emit(prometheus.GaugeValue, "memory_budget_bytes", "The memory that all feeds' batches may take.", float64(s.budget.Limit()))
	emit(prometheus.GaugeValue, "memory_used_bytes", "The part of the memory budget that is in use.", float64(s.budget.Used()))
	for _, r := range s.supervisor.all() {
		status := r.meter.status(time.Now())
		gauge := func(name, help string, value float64, labels ...string) {
			emit(prometheus.GaugeValue, "feed_"+name, help, value, append(labels, "feed", status.Name)...)
		}
		counter := func(name, help string, value int64) {
			emit(prometheus.CounterValue, "feed_"+name+"_total", help, float64(value), "feed", status.Name)
		}
		for _, state := range states {
			gauge("state", "1 for the state that the feed is in.", oneIf(state == status.State), "state", string(state))
		}
		gauge("stuck", "1 if the feed has had work, and has made no progress, for too long.", oneIf(status.Stuck))
		if status.LagSeconds != nil {
			gauge("lag_seconds", "The age of the oldest change that is not delivered.", *status.LagSeconds)
		}
		if status.LagBytes != nil {
			gauge("lag_bytes", "The log after the feed's checkpoint.", float64(*status.LagBytes))
			gauge("retained_log_bytes", "The WAL that the feed's slot holds, or the binary logs that the server has.", float64(*status.RetainedBytes))
		}
		counter("changes", "Changes and copied rows that the sink has acknowledged.", status.Totals.Changes)
		counter("copied_rows", "Copied rows that the sink has acknowledged.", status.Totals.Copied)
		counter("messages", "Messages that the sink has acknowledged.", status.Totals.Messages)
		counter("bytes", "Bytes that the sink has acknowledged, before compression.", status.Totals.Bytes)
		counter("errors", "Failures and lost connections.", status.Totals.Errors)
		counter("dead_letters", "Changes that the sink has rejected and that were parked.", status.DeadLetters)
		left := 0
		if status.Copying != nil {
			left = status.Copying.Left
			for _, t := range status.Copying.Active {
				gauge("copy_rows", "The rows so far of a table that is being copied.", float64(t.Rows), "table", t.Table)
				gauge("copy_estimated_rows", "The source's estimate of that table's rows.", float64(t.Estimate), "table", t.Table)
			}
		}
		gauge("copy_tables_left", "The tables whose copies are not whole.", float64(left))
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
