// Package webhook is the hook of the operator's own: it posts a signed notice
// before and after each deletion. Package cleanup journals, retries and
// time-limits it like any other hook, so this one makes single attempts.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/textfile"
)

type hook struct {
	settings Settings
	getenv   func(string) string
	client   *http.Client
}

var _ cleanup.Restorer = (*hook)(nil)

// New builds a hook that is also a [cleanup.Restorer]. It reads the files and
// variables that the settings name, and makes no request. transport is as in
// [cloudprovider.Env], and may be nil.
func New(settings Settings, getenv func(string) string, transport func(base http.RoundTripper) http.RoundTripper) (cleanup.Hook, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	base, err := baseTransport(settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	if transport != nil {
		base = transport(base)
	}
	h := &hook{settings: settings, getenv: getenv, client: &http.Client{
		Transport: base,
		Timeout:   cmp.Or(settings.Timeout, defaultTimeout),
		// A redirect would hand a validly signed notice to whoever it names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if _, err := h.keys(); err != nil {
		return nil, err
	}
	return h, nil
}

func baseTransport(caFile string) (http.RoundTripper, error) {
	// Notices are too rare for an idle connection to be worth keeping.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if caFile == "" {
		return transport, nil
	}
	pem, err := textfile.Read(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport, nil
}

// keys reads the secret anew, so that a mounted one can change without a restart.
func (h *hook) keys() (keys, error) {
	secret, err := h.settings.Secret.Read(h.getenv)
	if err != nil {
		return nil, fmt.Errorf("secret: %w", err)
	}
	parsed, err := parseKeys(secret)
	if err != nil {
		return nil, fmt.Errorf("secret: %w", err)
	}
	return parsed, nil
}

func (h *hook) Name() string { return h.settings.HookName() }

// Find returns one notice for each departure, except at the later check.
func (h *hook) Find(_ context.Context, survey cleanup.Survey) ([]cleanup.Leftover, error) {
	var k kind
	switch survey.Step {
	case cleanup.Before:
		k = deleting
	case cleanup.After:
		k = deleted
	default:
		return nil, nil
	}
	notices := make([]cleanup.Leftover, 0, len(survey.Departures))
	for _, d := range survey.Departures {
		l, err := newNotice(k, survey.Cloud, d).leftover()
		if err != nil {
			return nil, fault.Wrap(fault.Permanent, "", err)
		}
		notices = append(notices, l)
	}
	return notices, nil
}

// Remove posts a notice.
func (h *hook) Remove(ctx context.Context, l cleanup.Leftover) error {
	n, err := noticeIn(l)
	if err != nil {
		return fault.Wrap(fault.Permanent, "", err)
	}
	return h.post(ctx, n)
}

// Restore posts that the deletion which a notice announced was called off.
func (h *hook) Restore(ctx context.Context, l cleanup.Leftover) error {
	n, err := noticeIn(l)
	if err != nil {
		return fault.Wrap(fault.Permanent, "", err)
	}
	n.Type = kept
	return h.post(ctx, n)
}

func (h *hook) post(ctx context.Context, n notice) error {
	keys, err := h.keys()
	if err != nil {
		return fault.Wrap(fault.TryLater, "", err)
	}
	body, err := json.Marshal(n)
	if err != nil {
		return fault.Wrap(fault.Permanent, "", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.settings.URL, bytes.NewReader(body))
	if err != nil {
		return fault.Wrap(fault.Permanent, "", withoutURL(err))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tidyscale")
	keys.sign(request.Header, n.id(), time.Now(), body)

	reply, err := h.client.Do(request)
	if err != nil {
		return fault.Errorf(fault.OutcomeUnknown, "posting to %s: %w", request.URL.Host, withoutURL(err))
	}
	defer reply.Body.Close()
	return classify(request.URL.Host, reply.StatusCode)
}

// withoutURL drops the URL, whose path or query may hold a token.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// classify judges by the status alone: a reply's text could hold anything.
func classify(host string, status int) error {
	code, err := strconv.Itoa(status), fmt.Errorf("%s answered %d %s", host, status, http.StatusText(status))
	switch {
	case status/100 == 2:
		return nil
	case status/100 == 3:
		return fault.Wrap(fault.Permanent, code, fmt.Errorf("%w; redirects are not followed, so set url to the final address", err))
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.Denied(code, fmt.Errorf("%w; check that both sides have the same key and the right time", err))
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		return fault.Wrap(fault.TryLater, code, err)
	case status/100 == 5:
		return fault.Wrap(fault.OutcomeUnknown, code, err)
	}
	return fault.Wrap(fault.Permanent, code, err)
}
