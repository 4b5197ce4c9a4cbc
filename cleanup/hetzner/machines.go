package hetzner

import (
	"context"
	"errors"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

type machines struct{ client *hetznerclient.Client }

func existing(s hetznerclient.Server) bool { return !s.Dropped }

func (m machines) List(ctx context.Context) ([]machine.Machine, error) {
	servers, err := m.client.Servers.All(ctx, existing)
	if err != nil {
		return nil, err
	}
	all := make([]machine.Machine, len(servers))
	for i, s := range servers {
		all[i] = s.Machine()
	}
	return all, nil
}

func (m machines) Describe(ctx context.Context, ids []string) ([]machine.Machine, error) {
	if err := m.client.Servers.Update(ctx); err != nil && !errors.Is(err, hetznerclient.ErrBehind) {
		return nil, err
	}
	if m.countUnknown(ids) > fewServers {
		if err := m.client.Servers.CatchUp(ctx); err != nil {
			return nil, err
		}
	}
	var found []machine.Machine
	for _, text := range ids {
		id, err := parseID("server", text)
		if err != nil {
			return nil, err
		}
		s, exists, err := m.client.Servers.Get(ctx, id)
		// A server's addresses may be newer than the record of its creation, and
		// this is the last chance to learn them.
		if exists && (s.Work == hetznerclient.Building || len(s.Attachments) == 0) {
			s, exists, err = m.client.Servers.Read(ctx, id)
		}
		if err != nil {
			return nil, err
		}
		if exists {
			found = append(found, s.Machine())
		}
	}
	return found, nil
}

// fewServers is the most that are cheaper to read one by one than to catch up with.
const fewServers = 3

func (m machines) countUnknown(ids []string) int {
	asked := map[string]bool{}
	for _, id := range ids {
		asked[id] = true
	}
	known := m.client.Servers.Known(func(s hetznerclient.Server) bool { return asked[hetznerclient.FormatID(s.ID)] })
	return len(asked) - len(known)
}

func (m machines) Gone(ctx context.Context, text string) (bool, error) {
	id, err := parseID("server", text)
	if err != nil {
		return false, err
	}
	return m.client.Servers.Gone(ctx, id)
}
