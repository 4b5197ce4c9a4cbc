package metrics

import (
	"context"
	"path"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// method holds the series that a successful call touches. The autoscaler makes
// several calls for each node in every loop, so they are looked up only once.
type method struct {
	succeeded prometheus.Counter
	duration  prometheus.Observer
}

// Interceptor counts and times gRPC calls.
func (m *Metrics) Interceptor() grpc.UnaryServerInterceptor {
	var methods sync.Map
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		began := time.Now()
		reply, err := handler(ctx, request)
		known, ok := methods.Load(info.FullMethod)
		if !ok {
			name := path.Base(info.FullMethod)
			known, _ = methods.LoadOrStore(info.FullMethod, &method{m.calls.WithLabelValues(name, "OK"), m.callDuration.WithLabelValues(name)})
		}
		series := known.(*method)
		series.duration.Observe(time.Since(began).Seconds())
		if err == nil {
			series.succeeded.Inc()
		} else {
			m.calls.WithLabelValues(path.Base(info.FullMethod), status.Code(err).String()).Inc()
		}
		return reply, err
	}
}
