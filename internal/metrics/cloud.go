package metrics

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Transport counts and times one cloud's requests, and notes what its replies
// say of the API budget. URLs hold ids, so they never become labels.
func (m *Metrics) Transport(cloud string, base http.RoundTripper) http.RoundTripper {
	return &transport{metrics: m, cloud: cloud, base: base}
}

type transport struct {
	metrics *Metrics
	cloud   string
	base    http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	reply, err := t.base.RoundTrip(request)
	t.metrics.requestDuration.WithLabelValues(t.cloud).Observe(time.Since(began).Seconds())
	code := "error"
	if err == nil {
		code = strconv.Itoa(reply.StatusCode)
		t.note(t.metrics.budgetRemaining, reply.Header, "Ratelimit-Remaining")
		t.note(t.metrics.budgetLimit, reply.Header, "Ratelimit-Limit")
	}
	t.metrics.requests.WithLabelValues(t.cloud, request.Method, code).Inc()
	return reply, err
}

// note leaves the gauge absent for a cloud that sends no such header, because
// a zero would look like an exhausted budget.
func (t *transport) note(gauge *prometheus.GaugeVec, header http.Header, name string) {
	if value, err := strconv.ParseUint(cmp.Or(header.Get(name), header.Get("X-"+name)), 10, 32); err == nil {
		gauge.WithLabelValues(t.cloud).Set(float64(value))
	}
}
