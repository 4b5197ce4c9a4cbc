package machine

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Naming is how one cloud's machines show up in Kubernetes.
type Naming struct {
	// Parse returns the machine id in a provider ID, for every spelling that
	// the cloud's controller manager has used. It rejects everything else.
	Parse func(providerID string) (id string, ok bool)
	// BySystemUUID is set where a machine's id, in lower case, is the
	// SystemUUID of its Node. Elsewhere a Node without a provider ID is
	// recognised by its name.
	BySystemUUID bool
}

// Numbered is the Naming of a cloud whose provider IDs are a prefix and a
// positive decimal number.
func Numbered(prefix string) Naming {
	return Naming{Parse: func(providerID string) (string, bool) {
		text, prefixed := strings.CutPrefix(providerID, prefix)
		id, err := strconv.ParseUint(text, 10, 63)
		if !prefixed || err != nil || id == 0 {
			return "", false
		}
		return strconv.FormatUint(id, 10), true
	}}
}

var (
	// ErrNoMatch means that the Node runs on none of the indexed machines.
	ErrNoMatch = errors.New("no such machine")
	// ErrAmbiguous means that the evidence points at more than one machine.
	ErrAmbiguous = errors.New("identity is in doubt")
)

// Clue names the evidence that identified a machine.
type Clue string

// The clues, strongest first. A machine ID or an IP is never one: images
// clone the first and clouds reuse the second.
const (
	ByProviderID Clue = "provider ID"
	BySystemUUID Clue = "SystemUUID"
	ByName       Clue = "name"
)

// Match is a machine and the evidence for it.
type Match struct {
	// Position is the machine's place in the order of [Index.Add] calls.
	Position int
	Clue     Clue
}

// Index finds the machine that a Node runs on.
type Index struct {
	naming Naming
	size   int
	byID   map[string]int
	byName map[string]int
}

const nameShared = -1

// NewIndex returns an empty index.
func NewIndex(naming Naming) *Index {
	return &Index{naming: naming, byID: map[string]int{}, byName: map[string]int{}}
}

// Add appends a machine. One without an id takes a position and matches nothing.
func (x *Index) Add(m Machine) {
	position := x.size
	x.size++
	if m.ID == "" {
		return
	}
	x.byID[m.ID] = position
	if x.naming.BySystemUUID || m.Name == "" {
		return
	}
	// The kubelet lower-cases the host name.
	name := strings.ToLower(m.Name)
	if _, taken := x.byName[name]; taken {
		position = nameShared
	}
	x.byName[name] = position
}

// Position returns where the machine with that id was added.
func (x *Index) Position(id string) (int, bool) {
	position, ok := x.byID[id]
	return position, ok
}

// Find identifies a Node's machine from its name, provider ID and SystemUUID.
// The error is [ErrNoMatch] or wraps [ErrAmbiguous].
func (x *Index) Find(n *Node) (Match, error) {
	byUUID, uuidErr := x.findSystemUUID(n.SystemUUID)
	if NamesNoMachine(n.ProviderID) {
		if x.naming.BySystemUUID {
			return byUUID, uuidErr
		}
		return x.findName(n.Name)
	}
	id, ok := x.naming.Parse(n.ProviderID)
	if !ok {
		return Match{}, ErrNoMatch
	}
	position, ok := x.byID[id]
	if !ok {
		return Match{}, ErrNoMatch
	}
	if uuidErr == nil && byUUID.Position != position {
		return Match{}, fmt.Errorf("%w: provider ID %s and SystemUUID %s name different machines", ErrAmbiguous, n.ProviderID, n.SystemUUID)
	}
	return Match{Position: position, Clue: ByProviderID}, nil
}

// FindForCounting is Find, except that the provider ID wins over a SystemUUID that
// disagrees. Such a Node can't be deleted, but it must count: the autoscaler stops
// scaling every group while one group's Nodes fall short of its target.
func (x *Index) FindForCounting(n *Node) (Match, error) {
	if NamesNoMachine(n.ProviderID) {
		return x.Find(n)
	}
	return x.Find(&Node{ProviderID: n.ProviderID})
}

func (x *Index) findName(name string) (Match, error) {
	position, ok := x.byName[strings.ToLower(name)]
	switch {
	case !ok:
		return Match{}, ErrNoMatch
	case position == nameShared:
		return Match{}, fmt.Errorf("%w: several machines are named %q", ErrAmbiguous, name)
	}
	return Match{Position: position, Clue: ByName}, nil
}

func (x *Index) findSystemUUID(uuid string) (Match, error) {
	if !x.naming.BySystemUUID || uuid == "" {
		return Match{}, ErrNoMatch
	}
	uuid = strings.ToLower(uuid)
	straight, foundStraight := x.byID[uuid]
	swapped, foundSwapped := x.byID[swapByteOrder(uuid)]
	switch {
	case foundStraight && foundSwapped && straight != swapped:
		return Match{}, fmt.Errorf("%w: SystemUUID %s names one machine in each byte order", ErrAmbiguous, uuid)
	case foundStraight:
		return Match{Position: straight, Clue: BySystemUUID}, nil
	case foundSwapped:
		return Match{Position: swapped, Clue: BySystemUUID}, nil
	}
	return Match{}, ErrNoMatch
}

// swapByteOrder reverses the bytes of a UUID's first three fields, which is
// how some hypervisors write it into SMBIOS.
func swapByteOrder(u string) string {
	if len(u) != 36 || u[8] != '-' || u[13] != '-' {
		return u
	}
	return u[6:8] + u[4:6] + u[2:4] + u[0:2] + "-" + u[11:13] + u[9:11] + "-" + u[16:18] + u[14:16] + u[18:]
}

// NamesNoMachine reports whether a provider ID is empty or only repeats the
// node's name, as those of distributions with a built-in controller do. Any
// other provider ID names some machine, ours or not, and settles the matter.
func NamesNoMachine(providerID string) bool {
	return providerID == "" || strings.HasPrefix(providerID, "k3s://") || strings.HasPrefix(providerID, "rke2://")
}
