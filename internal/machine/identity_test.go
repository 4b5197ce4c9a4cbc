package machine

import (
	"errors"
	"strings"
	"testing"
)

const (
	first  = "00112233-4455-6677-8899-aabbccddeeff"
	second = "f0e1d2c3-b4a5-9687-7869-5a4b3c2d1e0f"
)

func index(bySystemUUID bool, machines ...Machine) *Index {
	x := NewIndex(Naming{BySystemUUID: bySystemUUID, Parse: func(id string) (string, bool) { return strings.CutPrefix(id, "cloud://") }})
	for _, m := range machines {
		x.Add(m)
	}
	return x
}

func TestFind(t *testing.T) {
	byUUID := index(true, Machine{ID: first, Name: "one"}, Machine{Name: "promised"}, Machine{ID: second, Name: "two"})
	byName := index(false, Machine{ID: "1", Name: "One"}, Machine{ID: "2", Name: "twin"}, Machine{ID: "3", Name: "twin"}, Machine{Name: "promised"})
	mirrored := index(true, Machine{ID: first}, Machine{ID: swapByteOrder(first)})
	for name, tt := range map[string]struct {
		in   *Index
		node Node
		want Match
		err  error
	}{
		"provider ID":                           {in: byUUID, node: Node{ProviderID: "cloud://" + second}, want: Match{2, ByProviderID}},
		"both agree":                            {in: byUUID, node: Node{ProviderID: "cloud://" + second, SystemUUID: second}, want: Match{2, ByProviderID}},
		"an unknown SystemUUID is no objection": {in: byUUID, node: Node{ProviderID: "cloud://" + first, SystemUUID: "cloned"}, want: Match{0, ByProviderID}},
		"they disagree":                         {in: byUUID, node: Node{ProviderID: "cloud://" + first, SystemUUID: second}, err: ErrAmbiguous},
		"SystemUUID in upper case":              {in: byUUID, node: Node{SystemUUID: strings.ToUpper(second)}, want: Match{2, BySystemUUID}},
		"SystemUUID in the other byte order":    {in: byUUID, node: Node{ProviderID: "k3s://x", SystemUUID: "33221100-5544-7766-8899-aabbccddeeff"}, want: Match{0, BySystemUUID}},
		"a machine in each byte order":          {in: mirrored, node: Node{SystemUUID: first}, err: ErrAmbiguous},
		"another machine of this cloud":         {in: byUUID, node: Node{ProviderID: "cloud://other", SystemUUID: first}, err: ErrNoMatch},
		"names don't count where UUIDs do":      {in: byUUID, node: Node{Name: "one"}, err: ErrNoMatch},
		"name":                                  {in: byName, node: Node{Name: "one", ProviderID: "k3s://one"}, want: Match{0, ByName}},
		"a shared name":                         {in: byName, node: Node{Name: "twin"}, err: ErrAmbiguous},
		"another cloud's machine of that name":  {in: byName, node: Node{Name: "one", ProviderID: "hrobot://7"}, err: ErrNoMatch},
		"a machine that doesn't exist yet":      {in: byName, node: Node{Name: "promised"}, err: ErrNoMatch},
		"nothing at all":                        {in: byName, err: ErrNoMatch},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := tt.in.Find(&tt.node); got != tt.want || !errors.Is(err, tt.err) {
				t.Errorf("got %v, %v; want %v, %v", got, err, tt.want, tt.err)
			}
		})
	}
}

func FuzzSystemUUID(f *testing.F) {
	f.Add(first)
	f.Add("33221100-5544-7766-8899-AABBCCDDEEFF")
	f.Add(strings.Repeat("é", 18))
	x := index(true, Machine{ID: first})
	f.Fuzz(func(t *testing.T, uuid string) {
		_, err := x.Find(&Node{SystemUUID: uuid})
		lower := strings.ToLower(uuid)
		if want := lower == first || lower == "33221100-5544-7766-8899-aabbccddeeff"; want != (err == nil) {
			t.Errorf("SystemUUID %q: %v", uuid, err)
		}
	})
}

func TestLabelsKeepEmptyValuesApartFromAbsentOnes(t *testing.T) {
	labels := PackLabels(map[string]string{"a/b": "c", "empty": ""})
	if labels.Get("a/b") != "c" || !labels.Has("empty") || labels.Has("a") || labels.Has("") {
		t.Errorf("wrong look-ups in %q", labels)
	}
}
