package webhook

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidyscale/tidyscale/internal/cloudapi"
	"github.com/tidyscale/tidyscale/internal/secret"
)

const defaultTimeout = 10 * time.Second

// Settings configures one webhook.
type Settings struct {
	Name    string        `yaml:"name" required:"true" doc:"Lower-case letters, digits and hyphens. The hook is called webhook-NAME in modes, Events and metrics."`
	URL     string        `yaml:"url" required:"true" doc:"The http or https address that notices are posted to."`
	Secret  secret.Ref    `yaml:"secret" required:"true" doc:"The signing key: at least 24 bytes in base64, with or without the prefix whsec_."`
	CAFile  string        `yaml:"caFile,omitempty" doc:"Path of the PEM certificates to trust in place of the system's."`
	Timeout time.Duration `yaml:"timeout,omitempty" default:"10s" doc:"Time limit of one attempt."`
}

// HookName is the name of the hook that [New] builds from these settings.
func (s Settings) HookName() string { return "webhook-" + s.Name }

// Validate reports everything that is wrong with the settings. It never quotes
// the URL, whose path or query may hold a token.
func (s Settings) Validate() error {
	var errs []error
	if len(validation.IsDNS1123Label(s.Name)) > 0 {
		errs = append(errs, fmt.Errorf("name: %q is not 1 to 63 lower-case letters, digits and inner hyphens", s.Name))
	}
	switch u, err := url.Parse(s.URL); {
	case err != nil || !cloudapi.IsHTTP(u) || u.Hostname() == "":
		errs = append(errs, errors.New("url: need an address of the form https://host/path"))
	case u.User != nil:
		errs = append(errs, errors.New("url: take out the user name and password; the receiver can check the signature instead"))
	case u.Scheme == "http" && s.CAFile != "":
		errs = append(errs, errors.New("caFile: has no effect, because the url is not https"))
	}
	if err := s.Secret.Validate(); err != nil {
		errs = append(errs, fmt.Errorf("secret: %w", err))
	}
	if s.Timeout < 0 {
		errs = append(errs, fmt.Errorf("timeout: %s is negative", s.Timeout))
	}
	return errors.Join(errs...)
}
