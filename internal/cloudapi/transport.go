package cloudapi

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

const (
	// largestReply leaves room for the lists that OpenStack doesn't page: Neutron's
	// ports and Heat's resources take up to 15 MiB for 10,000 servers.
	largestReply = 32 << 20
	// largeReply is the size from which replies are read one at a time. Otherwise a
	// cloud whose replies never end would cost largestReply for each request in flight.
	largeReply = 1 << 20
	// largestRefusal bounds the body of any reply but a success.
	largestRefusal = 64 << 10
)

var errTooLarge = fmt.Errorf("the reply is larger than the limit of %d MiB; check the endpoint and any proxy in front of it", largestReply>>20)

// transport stands between the network and an SDK, which would read any reply whole
// and quote it in its errors.
type transport struct {
	next http.RoundTripper
	log  *slog.Logger
	// webhook is set for a peer whose URL is a secret, and whose status is all that counts.
	webhook bool
	large   *semaphore.Weighted
}

// NewTransport bounds a cloud's replies, takes the request's secrets out of them, and
// logs each request at debug level. It must be beneath whatever adds the token.
func NewTransport(next http.RoundTripper, log *slog.Logger) http.RoundTripper {
	return &transport{next: next, log: log, large: semaphore.NewWeighted(1)}
}

// NewWebhookTransport is [NewTransport] for a webhook. It reads no body and logs no path.
func NewWebhookTransport(next http.RoundTripper, log *slog.Logger) http.RoundTripper {
	return &transport{next: next, log: log, webhook: true}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	began, hidden := time.Now(), secretsOf(request)
	if t.webhook {
		hidden = hidden.with(request.URL.RawQuery, strings.Trim(request.URL.EscapedPath(), "/"))
	}
	reply, err := t.exchange(request, hidden)
	err = hidden.redactError(err)
	if t.log.Enabled(request.Context(), slog.LevelDebug) {
		t.logRequest(request, reply, err, hidden, time.Since(began))
	}
	return reply, err
}

func (t *transport) exchange(request *http.Request, hidden secrets) (*http.Response, error) {
	reply, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	var body []byte
	switch {
	case t.webhook:
	case reply.StatusCode/100 == 2:
		body, err = t.readSuccess(request, reply)
		if err != nil {
			return nil, err
		}
		body = hidden.redactSuccess(body)
	default:
		body = hidden.redactRefusal(readRefusal(reply))
	}
	// A redirect's target is quoted in the errors of the request that follows it.
	if location := reply.Header.Get("Location"); location != "" {
		reply.Header.Set("Location", string(hidden.redactSuccess([]byte(location))))
	}
	bounded := *reply
	bounded.Body, bounded.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return &bounded, nil
}

func (t *transport) readSuccess(request *http.Request, reply *http.Response) ([]byte, error) {
	if reply.ContentLength > largestReply {
		return nil, errTooLarge
	}
	start, err := io.ReadAll(io.LimitReader(reply.Body, largeReply))
	if err != nil || len(start) < largeReply {
		return start, err
	}
	if err := t.large.Acquire(request.Context(), 1); err != nil {
		return nil, err
	}
	defer t.large.Release(1)
	// The pieces are joined only once they are known to fit, which halves the cost of a refusal.
	pieces := [][]byte{start}
	for size := len(start); size <= largestReply; {
		piece, err := io.ReadAll(io.LimitReader(reply.Body, largeReply))
		if err != nil {
			return nil, err
		}
		if len(piece) == 0 {
			return bytes.Join(pieces, nil), nil
		}
		pieces, size = append(pieces, piece), size+len(piece)
	}
	return nil, errTooLarge
}

// readRefusal returns nothing of a body that is too long or cut short. Each client
// then goes by the status alone, and takes no such 404 for "gone".
func readRefusal(reply *http.Response) []byte {
	body, err := io.ReadAll(io.LimitReader(reply.Body, largestRefusal+1))
	if err != nil || len(body) > largestRefusal {
		return nil
	}
	return body
}

// logRequest leaves out the query, the headers and both bodies.
func (t *transport) logRequest(request *http.Request, reply *http.Response, err error, hidden secrets, took time.Duration) {
	message, attrs := "webhook request", []any{"method", request.Method, "host", request.URL.Host}
	if !t.webhook {
		message, attrs = "cloud request", append(attrs, "path", hidden.redact(request.URL.Path))
	}
	if err != nil {
		attrs = append(attrs, "error", retry.Brief(err.Error()))
	} else {
		attrs = append(attrs, "status", reply.StatusCode)
	}
	t.log.DebugContext(request.Context(), message, append(attrs, "duration", took)...)
}
