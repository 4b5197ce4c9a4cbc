package hetzner

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/secret"
)

// FromInTree translates the flags and HCLOUD_ variables of the autoscaler's
// built-in provider. Without --nodes it needs only the token.
func FromInTree(in cloudprovider.InTree) (*Settings, error) {
	if len(in.AutoDiscovery) > 0 {
		return nil, errors.New("--node-group-auto-discovery: Hetzner has no node groups to discover; list them with --nodes")
	}
	s := &Settings{
		Token:    secret.Ref{Env: tokenVariable},
		Endpoint: strings.TrimSpace(in.Getenv("HCLOUD_ENDPOINT")),
		Network:  strings.TrimSpace(in.Getenv("HCLOUD_NETWORK")),
		lenient:  true,
	}
	if file := in.Getenv("HCLOUD_TOKEN_FILE"); file != "" && in.Getenv(tokenVariable) == "" {
		s.Token = secret.Ref{File: file}
	}
	if len(in.Nodes) == 0 {
		return s, s.Validate()
	}
	common, err := groupFromVariables(in.Getenv)
	if err != nil {
		return nil, err
	}
	pools, err := readPools(in.Getenv)
	if err != nil {
		return nil, err
	}
	for _, spec := range in.Nodes {
		g := common
		if err := g.parseNodes(spec); err != nil {
			return nil, fmt.Errorf("--nodes=%s: %w", spec, err)
		}
		if err := pools.configure(&g); err != nil {
			return nil, err
		}
		if s.Network == "" {
			g.Subnet = "" // The in-tree provider ignores it too.
		}
		s.Groups = append(s.Groups, g)
	}
	s.inferClusterLabel()
	return s, s.Validate()
}

// groupFromVariables reads the settings that all pools share.
func groupFromVariables(getenv func(string) string) (Group, error) {
	value := func(name string) string { return strings.TrimSpace(getenv(name)) }
	var g Group
	if key := value("HCLOUD_SSH_KEY"); key != "" {
		g.SSHKeys = []string{key}
	}
	if firewall := value("HCLOUD_FIREWALL"); firewall != "" {
		g.Firewalls = []string{firewall}
	}
	var v4Err, v6Err error
	g.PublicIPv4, v4Err = optionalBool("HCLOUD_PUBLIC_IPV4", value)
	g.PublicIPv6, v6Err = optionalBool("HCLOUD_PUBLIC_IPV6", value)
	if err := errors.Join(v4Err, v6Err); err != nil {
		return g, err
	}
	g.CreateTimeout = 5 * time.Minute
	if text := value("HCLOUD_SERVER_CREATION_TIMEOUT"); text != "" {
		minutes, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return g, fmt.Errorf("HCLOUD_SERVER_CREATION_TIMEOUT: %q is not a whole number of minutes", text)
		}
		if minutes > 0 {
			g.CreateTimeout = time.Duration(minutes) * time.Minute
		}
	}
	return g, nil
}

// optionalBool is nil for a variable that is not set.
func optionalBool(name string, value func(string) string) (*bool, error) {
	if value(name) == "" {
		return nil, nil
	}
	on, err := strconv.ParseBool(value(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %q is neither true nor false", name, value(name))
	}
	return &on, nil
}

func (g *Group) parseNodes(spec string) error {
	fields := strings.Split(spec, ":")
	if len(fields) != 5 {
		return errors.New("need min:max:type:location:name")
	}
	var minErr, maxErr error
	g.Min, minErr = strconv.Atoi(fields[0])
	g.Max, maxErr = strconv.Atoi(fields[1])
	if minErr != nil || maxErr != nil {
		return errors.New("min and max must be whole numbers")
	}
	g.Type, g.Location, g.Name = strings.ToLower(fields[2]), strings.ToLower(fields[3]), fields[4]
	return nil
}

// inferClusterLabel keeps clusters apart where every pool labels its servers
// with one cluster's name. Older servers lack the label and stay members.
func (s *Settings) inferClusterLabel() {
	const key = "cluster"
	name := s.Groups[0].ServerLabels[key]
	if name != "" && !slices.ContainsFunc(s.Groups, func(g Group) bool { return g.ServerLabels[key] != name }) {
		s.ClusterLabel, s.AdoptUnlabelled = key+"="+name, true
	}
}
