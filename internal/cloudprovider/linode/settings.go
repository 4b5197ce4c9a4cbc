// Package linode holds the settings of a Linode account, and builds its node
// groups and cleanup adapters from them.
package linode

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/secret"
)

// Settings is the linode section of the configuration.
type Settings struct {
	Token        secret.Ref    `yaml:"token" required:"true" doc:"A personal access token that can write Kubernetes and NodeBalancers, and read Linodes and IPs."`
	Endpoint     string        `yaml:"endpoint,omitempty" default:"https://api.linode.com/v4" doc:"The API's URL, with its version. It must be https, except on loopback."`
	Cluster      int           `yaml:"cluster,omitempty" doc:"Id of the LKE cluster. Without groups and oneNodePools it may be left out, and tidyscale only cleans."`
	Groups       []Group       `yaml:"groups,omitempty" doc:"Node groups that are each one LKE pool."`
	OneNodePools *OneNodePools `yaml:"oneNodePools,omitempty" doc:"Node groups as the autoscaler's built-in provider has them: one for each Linode type, made of the cluster's other pools that have one node."`
	PollInterval time.Duration `yaml:"pollInterval,omitempty" default:"5s" doc:"Time between reads of a group that is changing. A steady one is read six times less often."`
}

// Group is a node group that is one LKE pool.
type Group struct {
	Name                string `yaml:"name" required:"true" doc:"The group's id for the autoscaler."`
	Pool                int    `yaml:"pool" required:"true" doc:"Id of the LKE pool."`
	cloudprovider.Group `yaml:",inline"`
}

// OneNodePools makes a node group of each Linode type.
type OneNodePools struct {
	Min     int    `yaml:"min" doc:"Fewest nodes of a type that is not listed in types."`
	Max     int    `yaml:"max" required:"true" doc:"Most nodes of such a type."`
	Exclude []int  `yaml:"exclude,omitempty" doc:"Ids of pools to leave alone."`
	Types   []Type `yaml:"types,omitempty" doc:"Settings for single types."`
}

// Type is the group of all one-node pools of a Linode type.
type Type struct {
	Type                string `yaml:"type" required:"true" doc:"A Linode type such as g6-standard-2, which is also the group's id."`
	cloudprovider.Group `yaml:",inline"`
}

const (
	defaultEndpoint     = "https://api.linode.com/v4"
	defaultPollInterval = 5 * time.Second
)

var (
	versionPath = regexp.MustCompile(`^/v\d[a-z0-9]*/?$`)
	typeID      = regexp.MustCompile(`^g\d+(-[a-z0-9]+){2,}$`)
)

// Validate implements [cloudprovider.Settings].
func (s *Settings) Validate() error {
	errs := []error{cloudprovider.Under("token", s.Token.Validate()), cloudprovider.Under("endpoint", checkEndpoint(s.Endpoint))}
	hasGroups := len(s.Groups) > 0 || s.OneNodePools != nil
	lacksCluster := hasGroups && s.Cluster == 0
	if s.Cluster < 0 || lacksCluster {
		errs = append(errs, errors.New("cluster: node groups need the id of their LKE cluster"))
	}
	if s.PollInterval < 0 {
		errs = append(errs, fmt.Errorf("pollInterval: %v is negative", s.PollInterval))
	}
	for i, group := range s.Groups {
		errs = append(errs, cloudprovider.Under(fmt.Sprintf("groups[%d]", i), group.validate(s.Groups[:i])))
		if s.OneNodePools != nil && typeID.MatchString(group.Name) {
			errs = append(errs, fmt.Errorf("groups[%d]: name: %q could be a Linode type, and so the id of a group of one-node pools", i, group.Name))
		}
	}
	if s.OneNodePools != nil {
		errs = append(errs, cloudprovider.Under("oneNodePools", s.OneNodePools.validate()))
	}
	return errors.Join(errs...)
}

func (g Group) validate(earlier []Group) error {
	switch {
	case g.Name == "":
		return errors.New("name: required")
	case g.Pool <= 0:
		return errors.New("pool: give the id of an LKE pool")
	case slices.ContainsFunc(earlier, func(e Group) bool { return e.Name == g.Name }):
		return fmt.Errorf("name: %q is used twice", g.Name)
	case slices.ContainsFunc(earlier, func(e Group) bool { return e.Pool == g.Pool }):
		return fmt.Errorf("pool: %d is in two groups", g.Pool)
	}
	return g.Validate()
}

func (p *OneNodePools) validate() error {
	errs := []error{cloudprovider.Group{Min: p.Min, Max: p.Max}.Validate()}
	for i, t := range p.Types {
		err := t.Validate()
		if !typeID.MatchString(t.Type) {
			err = fmt.Errorf("type: %q is not a Linode type such as g6-standard-2", t.Type)
		} else if slices.ContainsFunc(p.Types[:i], func(e Type) bool { return e.Type == t.Type }) {
			err = fmt.Errorf("type: %q is listed twice", t.Type)
		}
		errs = append(errs, cloudprovider.Under(fmt.Sprintf("types[%d]", i), err))
	}
	return errors.Join(errs...)
}

// namesAPIVersion reports whether u is a host and a version such as /v4.
func namesAPIVersion(u *url.URL) bool {
	hasExtras := u.User != nil || u.RawQuery != ""
	return u.Host != "" && !hasExtras && versionPath.MatchString(u.Path)
}

// checkEndpoint quotes nothing of the URL, which may hold a password.
func checkEndpoint(endpoint string) error {
	if endpoint == "" {
		return nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || !namesAPIVersion(u) {
		return errors.New("need a URL such as " + defaultEndpoint)
	}
	if !cloudapi.IsHTTP(u) || cloudapi.InClear(endpoint) {
		return errors.New("need https, because every request carries the token")
	}
	return nil
}

// Portable replaces a token taken from an INI file with a reference to a
// variable, and says what to put there.
func (s *Settings) Portable() []string {
	if s.Token.File != "" || s.Token.Env != "" {
		return nil
	}
	s.Token = secret.Ref{Env: "LINODE_TOKEN"}
	return []string{"Set the variable LINODE_TOKEN to the value of linode-token."}
}

// GroupIDs lists the ids that are known without a request.
func (s *Settings) GroupIDs() []string {
	var ids []string
	for _, group := range s.Groups {
		ids = append(ids, group.Name)
	}
	if s.OneNodePools != nil {
		for _, t := range s.OneNodePools.Types {
			ids = append(ids, t.Type)
		}
	}
	return ids
}
