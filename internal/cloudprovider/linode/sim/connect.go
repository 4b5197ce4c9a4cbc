package linodesim

import (
	"log/slog"
	"net/http"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// Connect opens an account on the world through a transport, with the world's
// own settings as changed by edits.
func (w *World) Connect(transport http.RoundTripper, edits ...func(*linode.Settings)) (*cloudprovider.Account, error) {
	settings := w.settings(sim.URL)
	for _, edit := range edits {
		edit(settings)
	}
	return settings.Open(cloudprovider.Env{
		Getenv:    func(name string) string { return map[string]string{tokenVariable: Token}[name] },
		Log:       slog.New(slog.DiscardHandler),
		Transport: func(http.RoundTripper) http.RoundTripper { return transport },
	})
}
