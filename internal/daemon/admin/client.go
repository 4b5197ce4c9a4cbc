package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	clientTimeout = 15 * time.Second
	maxErrorSize  = 4 << 10
)

// Client calls a running server.
type Client struct {
	// Address is the server's --metrics-listen.
	Address string
}

// Status reads the server's view.
func (c Client) Status(ctx context.Context) (status Status, err error) {
	err = c.call(ctx, http.MethodGet, "/status", nil, &status)
	return status, err
}

// Resolve looks a node up by its name or its provider ID.
func (c Client) Resolve(ctx context.Context, node string) (resolution Resolution, err error) {
	err = c.call(ctx, http.MethodGet, "/resolve", url.Values{"node": {node}}, &resolution)
	return resolution, err
}

// Release lifts a group's freeze and its brake.
func (c Client) Release(ctx context.Context, group string) error {
	return c.call(ctx, http.MethodPost, "/release", url.Values{"group": {group}}, nil)
}

// Drop gives up a piece of unfinished work.
func (c Client) Drop(ctx context.Context, key string) error {
	return c.call(ctx, http.MethodPost, "/drop", url.Values{"key": {key}}, nil)
}

// Live fails if the process doesn't answer.
func (c Client) Live(ctx context.Context) error {
	return c.call(ctx, http.MethodGet, "/healthz", nil, nil)
}

// Ready fails if the server doesn't take gRPC calls.
func (c Client) Ready(ctx context.Context) error {
	return c.call(ctx, http.MethodGet, "/readyz", nil, nil)
}

func (c Client) call(ctx context.Context, method, path string, query url.Values, into any) error {
	host, port, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(c.Address, "http://"), "/"))
	if err != nil {
		return fmt.Errorf("address %q: need a host and a port, such as 127.0.0.1:8087", c.Address)
	}
	// A server that listens everywhere takes interventions only under a loopback name.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	address := net.JoinHostPort(host, port)
	target := url.URL{Scheme: "http", Host: address, Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return err
	}
	// A pod's HTTP_PROXY is meant for the cloud, so this transport has none.
	client := http.Client{Timeout: clientTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("no tidyscale answers at %s, which should be its --metrics-listen: %w", address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return fmt.Errorf("what answers at %s is not tidyscale", address)
	case response.StatusCode >= http.StatusMultipleChoices:
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorSize))
		return errors.New(cmp.Or(strings.TrimSpace(string(text)), response.Status))
	case into == nil:
		return nil
	}
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("reading the reply of %s: %w", address, err)
	}
	return nil
}
