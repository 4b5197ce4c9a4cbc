// Package openstack holds the openstack section of the configuration, reads
// the files and variables in which OpenStack's own tools keep credentials, and
// builds the account from them.
package openstack

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tidyscale/tidyscale/internal/account"
)

// Settings is one project. With none of auth, cloud and cloudConfig it signs in
// as the OS_* variables say.
type Settings struct {
	CloudConfig string `yaml:"cloudConfig,omitempty" doc:"Path of the cloud controller manager's cloud-config file, to sign in as it does. Its router-id, node-selector and member-subnet-id are the defaults here."`
	Cloud       string `yaml:"cloud,omitempty" doc:"Entry of clouds.yaml to sign in with."`
	CloudsFile  string `yaml:"cloudsFile,omitempty" doc:"Path of clouds.yaml, if it is not in one of the usual places."`
	Auth        *Auth  `yaml:"auth,omitempty" doc:"Credentials, spelt out. With none of auth, cloud and cloudConfig, the OS_* variables are used."`

	Region            string  `yaml:"region,omitempty" doc:"The region. Needed if the cloud has several and the credentials name none."`
	Interface         string  `yaml:"interface,omitempty" enum:"public,internal,admin" doc:"Which of the catalog's endpoints to use: that of the credentials, or else public."`
	CAFile            string  `yaml:"caFile,omitempty" doc:"Path of PEM certificates to trust in place of the system's."`
	CertFile          string  `yaml:"certFile,omitempty" doc:"Path of a PEM client certificate."`
	KeyFile           string  `yaml:"keyFile,omitempty" doc:"Path of the client certificate's key, if it is not in certFile."`
	Insecure          bool    `yaml:"insecureSkipVerify,omitempty" doc:"Accept any server certificate."`
	RequestsPerSecond float64 `yaml:"requestsPerSecond,omitempty" default:"20" doc:"Most requests a second, to all services together."`

	Routers       []string      `yaml:"routers,omitempty" doc:"Ids of the routers that carry pod routes. Without one, no routes are cleaned."`
	MaxRoutes     int           `yaml:"maxRoutes,omitempty" default:"30" doc:"Neutron's max_routes, for the warning that a router is nearly full."`
	LoadBalancers LoadBalancers `yaml:"loadBalancers,omitempty" doc:"How the cloud controller manager uses Octavia."`

	Groups `yaml:",inline"`
}

// Auth is a password, a trust or an application credential.
type Auth struct {
	URL               string         `yaml:"url" required:"true" doc:"Keystone's address."`
	UserID            string         `yaml:"userID,omitempty" doc:"The user's id; with a trust, the trustee's."`
	Username          string         `yaml:"username,omitempty" doc:"The user's name, in place of its id."`
	UserDomainID      string         `yaml:"userDomainID,omitempty" doc:"Id of the user's domain: that of the project, or else default."`
	UserDomainName    string         `yaml:"userDomainName,omitempty" doc:"Name of the user's domain, in place of its id."`
	Password          account.Secret `yaml:"password,omitempty" doc:"The user's password."`
	ProjectID         string         `yaml:"projectID,omitempty" doc:"The project's id. Only a password needs a project."`
	ProjectName       string         `yaml:"projectName,omitempty" doc:"The project's name, in place of its id."`
	ProjectDomainID   string         `yaml:"projectDomainID,omitempty" doc:"Id of the project's domain: that of the user, or else default."`
	ProjectDomainName string         `yaml:"projectDomainName,omitempty" doc:"Name of the project's domain, in place of its id."`
	TrustID           string         `yaml:"trustID,omitempty" doc:"Id of a trust, in place of a project."`

	ApplicationCredentialID     string         `yaml:"applicationCredentialID,omitempty" doc:"Id of an application credential, in place of a user and password."`
	ApplicationCredentialName   string         `yaml:"applicationCredentialName,omitempty" doc:"Its name, in place of its id. That needs the user too."`
	ApplicationCredentialSecret account.Secret `yaml:"applicationCredentialSecret,omitempty" doc:"Its secret."`
}

// LoadBalancers repeats those of the controller manager's settings that decide
// which members a pool should have.
type LoadBalancers struct {
	Ignore         bool   `yaml:"ignore,omitempty" doc:"Never call Octavia, as for credentials that have no role there."`
	NodeSelector   string `yaml:"nodeSelector,omitempty" doc:"The controller manager's node-selector, such as env=prod,edge."`
	MemberSubnetID string `yaml:"memberSubnetID,omitempty" doc:"The controller manager's member-subnet-id, used when a pool has no member to copy it from."`
}

// FromInTree translates the in-tree Magnum provider's flags. The credentials
// stay in their file, so the result holds no secret and can be printed.
func FromInTree(in account.InTree) (*Settings, error) {
	groups, err := groupsFromInTree(in)
	if err != nil {
		return nil, err
	}
	if in.CloudConfig == "" && (in.Getenv == nil || in.Getenv("OS_AUTH_URL") == "" && in.Getenv("OS_CLOUD") == "") {
		return nil, errors.New("--cloud-config must name the file with the OpenStack credentials, unless OS_CLOUD or OS_AUTH_URL is set")
	}
	if in.CloudConfig != "" {
		if _, err := readCloudConfig(in.CloudConfig); err != nil {
			return nil, fmt.Errorf("--cloud-config: %w", err)
		}
	}
	return &Settings{CloudConfig: in.CloudConfig, Groups: groups}, nil
}

// Validate implements [account.Settings].
func (s *Settings) Validate() error {
	errs := []error{s.validate()}
	fromClouds := s.Cloud != "" || s.CloudsFile != ""
	if s.Auth != nil && (fromClouds || s.CloudConfig != "") || fromClouds && s.CloudConfig != "" {
		errs = append(errs, errors.New("give only one of auth, cloud and cloudConfig"))
	}
	if s.Auth != nil {
		errs = append(errs, account.Under("auth", s.Auth.validate()))
	}
	if _, err := parseInterface(s.Interface); err != nil {
		errs = append(errs, err)
	}
	if s.KeyFile != "" && s.CertFile == "" {
		errs = append(errs, errors.New("keyFile needs certFile"))
	}
	if pace := s.RequestsPerSecond; pace != 0 && !(pace >= 1 && pace <= math.MaxInt16) {
		errs = append(errs, fmt.Errorf("requestsPerSecond: %v is not between 1 and %d", pace, math.MaxInt16))
	}
	if s.MaxRoutes < 0 {
		errs = append(errs, fmt.Errorf("maxRoutes: %d is negative", s.MaxRoutes))
	}
	for i, id := range s.Routers {
		errs = append(errs, needed(fmt.Sprintf("routers[%d]", i), id))
		if slices.Contains(s.Routers[:i], id) {
			errs = append(errs, fmt.Errorf("routers[%d]: %s is listed twice", i, id))
		}
	}
	return errors.Join(errs...)
}

func (a *Auth) validate() error {
	// A stand-in for each secret, so that nothing is read.
	given, err := a.profile(func(secret account.Secret) (string, error) { return "given", secret.Validate() })
	if err != nil {
		return err
	}
	return errors.Join(needed("url", a.URL), given.credentials().Validate())
}

func (a *Auth) profile(read func(account.Secret) (string, error)) (p profile, err error) {
	p.login = login{
		AuthURL: a.URL, UserID: a.UserID, Username: a.Username, UserDomainID: a.UserDomainID, UserDomainName: a.UserDomainName,
		ProjectID: a.ProjectID, ProjectName: a.ProjectName, ProjectDomainID: a.ProjectDomainID, ProjectDomainName: a.ProjectDomainName,
		TrustID: a.TrustID, ApplicationCredentialID: a.ApplicationCredentialID, ApplicationCredentialName: a.ApplicationCredentialName,
	}
	if !a.Password.IsZero() {
		if p.Password, err = read(a.Password); err != nil {
			return profile{}, fmt.Errorf("password: %w", err)
		}
	}
	if !a.ApplicationCredentialSecret.IsZero() {
		if p.ApplicationCredentialSecret, err = read(a.ApplicationCredentialSecret); err != nil {
			return profile{}, fmt.Errorf("applicationCredentialSecret: %w", err)
		}
	}
	return p, nil
}
