package cloudapi_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/internal/cloudapi"
)

const (
	token    = "planted-token-0123456789"
	password = "pä<ss/word"
)

// peer answers every request alike.
type peer struct {
	status int
	body   io.Reader
	err    error
}

func (p peer) RoundTrip(*http.Request) (*http.Response, error) {
	if p.err != nil {
		return nil, p.err
	}
	return &http.Response{StatusCode: p.status, Body: io.NopCloser(p.body), ContentLength: -1}, nil
}

// endless counts what is read of it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

type wrapper func(http.RoundTripper, *slog.Logger) http.RoundTripper

// ask returns the body or the error that a client gets, and the debug log.
func ask(t *testing.T, wrap wrapper, p peer) (body, logged string, err error) {
	t.Helper()
	var log bytes.Buffer
	transport := wrap(p, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	request := httptest.NewRequestWithContext(cloudapi.WithSecrets(t.Context(), password, ""), http.MethodGet, "http://127.0.0.1:1/servers/7?key=in-query", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return "", log.String(), err
	}
	defer reply.Body.Close()
	if reply.StatusCode != p.status {
		t.Errorf("the status is %d, want %d", reply.StatusCode, p.status)
	}
	read, err := io.ReadAll(reply.Body)
	return string(read), log.String(), err
}

func TestAReplyIsReadUpToTheLimitAndNoFurther(t *testing.T) {
	const limit = 32 << 20
	largest := strings.Repeat("0123456789abcdef", limit/16)
	if body, _, err := ask(t, cloudapi.NewTransport, peer{status: 200, body: strings.NewReader(largest)}); body != largest {
		t.Errorf("of the largest reply, %d bytes came through: %v", len(body), err)
	}
	source := &endless{}
	_, _, err := ask(t, cloudapi.NewTransport, peer{status: 200, body: source})
	if err == nil || !strings.Contains(err.Error(), "32 MiB") || source.read > limit+1<<20 {
		t.Errorf("an endless reply gave %v after %d bytes", err, source.read)
	}
}

func TestAnEndlessRefusalKeepsOnlyItsStatus(t *testing.T) {
	source := &endless{}
	if body, _, err := ask(t, cloudapi.NewTransport, peer{status: 404, body: source}); body != "" || err != nil || source.read > 65<<10 {
		t.Errorf("got %d bytes and %v after reading %d", len(body), err, source.read)
	}
}

func TestSecretsAreTakenOutOfWhatAPeerSays(t *testing.T) {
	for name, tc := range map[string]struct {
		status     int
		body, want string
	}{
		"a token in a refusal":                 {401, `{"message": "bad ` + token + `"}`, `{"message":"bad [redacted]"}`},
		"an escaped password":                  {400, `{"message": "p\u00e4<ss\/word"}`, `{"message":"[redacted]"}`},
		"a web page":                           {502, "<p>" + token, ""},
		"a token in a success":                 {200, `{"error": "` + token + `"}`, `{"error": "[redacted]"}`},
		"a short password that is also a name": {200, `{"name": "` + password + `"}`, `{"name": "` + password + `"}`},
	} {
		if got, _, err := ask(t, cloudapi.NewTransport, peer{status: tc.status, body: strings.NewReader(tc.body)}); got != tc.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, tc.want)
		}
	}
	cause := errors.New("malformed HTTP response " + token)
	_, logged, err := ask(t, cloudapi.NewTransport, peer{err: cause})
	if !errors.Is(err, cause) || strings.Contains(err.Error()+logged, token) {
		t.Errorf("got %v, and logged %s", err, logged)
	}
}

func TestARequestIsLoggedWithoutItsQueryHeadersOrBody(t *testing.T) {
	_, logged, _ := ask(t, cloudapi.NewTransport, peer{status: 200, body: strings.NewReader("in-body")})
	_, line, _ := strings.Cut(logged, " ")
	line, took, _ := strings.Cut(line, "duration=")
	if line != `level=DEBUG msg="cloud request" method=GET host=127.0.0.1:1 path=/servers/7 status=200 ` || len(strings.Fields(took)) != 1 {
		t.Errorf("logged %s", logged)
	}
}

func TestAWebhooksBodyIsNotReadAndItsPathNotLogged(t *testing.T) {
	source := &endless{}
	_, logged, err := ask(t, cloudapi.NewWebhookTransport, peer{status: 200, body: source})
	if err != nil || source.read > 0 || !strings.Contains(logged, "status=200") || strings.Contains(logged, "servers") {
		t.Errorf("got %v after %d bytes, and logged %s", err, source.read, logged)
	}
}
