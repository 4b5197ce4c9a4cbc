package hetznerclient

import (
	"cmp"
	"maps"
	"slices"
)

// This file finds records. What every group asks many times a minute must not
// look at every server of the project.

// recordSet holds records by the id of their server.
type recordSet map[int64]*record

// where returns the servers that match, oldest first.
func (set recordSet) where(match func(*record) bool) []Server {
	var matching []*record
	for _, s := range set {
		if match(s) {
			matching = append(matching, s)
		}
	}
	slices.SortFunc(matching, func(a, b *record) int { return cmp.Compare(a.ID, b.ID) })
	found := make([]Server, len(matching))
	for i, s := range matching {
		found[i] = s.Server
	}
	return found
}

func (r *records) where(match func(*record) bool) []Server {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.servers.where(match)
}

// unsettledWhere is [records.where] for a test that only an unsettled record can pass.
func (r *records) unsettledWhere(match func(*record) bool) []Server {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unsettled.where(match)
}

func (r *records) inGroup(name string) []Server {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byGroup[name].where(func(*record) bool { return true })
}

// lookUp returns a server, and whether Hetzner has said that it is gone. The
// server is zero if it is not on record.
func (r *records) lookUp(id int64) (s Server, gone bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.servers[id]; known != nil {
		s = known.Server
	}
	_, gone = r.tombstones[id]
	return s, gone
}

// awaitsAction reports whether one of this client's actions on the server still runs.
func (r *records) awaitsAction(id int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.servers[id]
	return s != nil && len(s.actions) > 0
}

func (r *records) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.servers)
}

// label gives a record its labels, and files it under its group.
func (r *records) label(s *record, labels map[string]string) {
	if maps.Equal(s.Labels, labels) {
		return
	}
	r.leaveGroup(s)
	s.Labels = labels
	group := labels[GroupLabel]
	if r.byGroup[group] == nil {
		r.byGroup[group] = recordSet{}
	}
	// A group's servers mostly have the same labels, and can then share one map.
	for _, peer := range r.byGroup[group] {
		if maps.Equal(peer.Labels, labels) {
			s.Labels = peer.Labels
		}
		break
	}
	r.byGroup[group][s.ID] = s
}

func (r *records) leaveGroup(s *record) {
	group := s.Labels[GroupLabel]
	delete(r.byGroup[group], s.ID)
	if len(r.byGroup[group]) == 0 {
		delete(r.byGroup, group)
	}
}

func (r *records) remove(id int64) {
	if s := r.servers[id]; s != nil {
		r.leaveGroup(s)
	}
	delete(r.servers, id)
	delete(r.unsettled, id)
}
