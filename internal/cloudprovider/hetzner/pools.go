package hetzner

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/textfile"
)

// pools is one of the in-tree provider's two ways to give pools an image and
// user data.
type pools interface {
	configure(g *Group) error
}

func readPools(getenv func(string) string) (pools, error) {
	if encoded := getenv("HCLOUD_CLUSTER_CONFIG"); encoded != "" {
		text, err := decodeVariable("HCLOUD_CLUSTER_CONFIG", encoded)
		if err != nil {
			return nil, err
		}
		return parseClusterConfig("HCLOUD_CLUSTER_CONFIG", text)
	}
	if path := getenv("HCLOUD_CLUSTER_CONFIG_FILE"); path != "" {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("HCLOUD_CLUSTER_CONFIG_FILE: %w", err)
		}
		return parseClusterConfig(path, text)
	}
	if encoded := getenv("HCLOUD_CLOUD_INIT"); encoded != "" {
		text, err := decodeVariable("HCLOUD_CLOUD_INIT", encoded)
		// The default is the in-tree provider's.
		return sharedConfig{cloudInit: string(text), image: cmp.Or(strings.TrimSpace(getenv("HCLOUD_IMAGE")), "ubuntu-20.04")}, err
	}
	return nil, errors.New("--nodes needs one of HCLOUD_CLUSTER_CONFIG, HCLOUD_CLUSTER_CONFIG_FILE and HCLOUD_CLOUD_INIT")
}

func decodeVariable(name, encoded string) ([]byte, error) {
	text, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil {
		return nil, fmt.Errorf("%s must be base64: %w", name, err)
	}
	return text, nil
}

// sharedConfig is HCLOUD_CLOUD_INIT with HCLOUD_IMAGE.
type sharedConfig struct{ cloudInit, image string }

func (c sharedConfig) configure(g *Group) error {
	g.Image = c.image
	g.inline = &inlineUserData{text: func() string { return c.cloudInit }, origin: "HCLOUD_CLOUD_INIT, decoded from base64,"}
	return nil
}

// clusterConfig is the in-tree provider's JSON. Its keys match in any letter
// case, and unknown ones are ignored, as they are there.
type clusterConfig struct {
	ImagesForArch        Images
	DefaultSubnetIPRange string
	NodeConfigs          map[string]*nodeConfig

	source string
}

type nodeConfig struct {
	CloudInit      string
	Labels         map[string]string
	Taints         []cloudprovider.Taint
	ServerLabels   map[string]string
	ImagesForArch  Images
	SubnetIPRange  string
	Firewalls      []string
	PlacementGroup string
}

func parseClusterConfig(source string, text []byte) (*clusterConfig, error) {
	config := &clusterConfig{source: source}
	err := json.Unmarshal(text, config)
	// The decoder's own messages quote the input, which holds join tokens.
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n"))
		return nil, fmt.Errorf("%s is not plain JSON: see line %d, at byte %d of the whole; comments and trailing commas are not allowed", source, line, syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s: %s has the wrong type, at byte %d: need a %s", source, cmp.Or(mismatch.Field, "the document"), mismatch.Offset, mismatch.Type.Kind())
	}
	return config, err
}

func (c *clusterConfig) configure(g *Group) error {
	pool := c.NodeConfigs[g.Name]
	if pool == nil {
		return fmt.Errorf("%s: nodeConfigs has no entry %q, only %q", c.source, g.Name, slices.Sorted(maps.Keys(c.NodeConfigs)))
	}
	g.Images = Images{AMD64: cmp.Or(pool.ImagesForArch.AMD64, c.ImagesForArch.AMD64), ARM64: cmp.Or(pool.ImagesForArch.ARM64, c.ImagesForArch.ARM64)}
	if g.Images == (Images{}) {
		return fmt.Errorf("%s: imagesForArch names no image for pool %q", c.source, g.Name)
	}
	g.Labels, g.Taints, g.ServerLabels = pool.Labels, pool.Taints, pool.ServerLabels
	g.Subnet = cmp.Or(pool.SubnetIPRange, c.DefaultSubnetIPRange)
	g.Firewalls = slices.Concat(g.Firewalls, pool.Firewalls)
	g.PlacementGroup = pool.PlacementGroup
	if pool.CloudInit != "" {
		g.inline = &inlineUserData{
			text:   func() string { return pool.CloudInit },
			origin: fmt.Sprintf("the cloudInit of %s in %s, without decoding it further,", g.Name, c.source),
		}
	}
	return nil
}
