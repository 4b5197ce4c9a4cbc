package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidyscale/tidyscale/internal/textfile"
)

// cloudEntry is one entry of clouds.yaml. The SDK has a reader too, but it
// takes the process's own variables and quotes values in its errors.
type cloudEntry struct {
	Auth         login  `yaml:"auth"`
	AuthType     string `yaml:"auth_type"`
	Profile      string `yaml:"profile"`
	Region       string `yaml:"region_name"`
	Interface    string `yaml:"interface"`
	EndpointType string `yaml:"endpoint_type"`
	CAFile       string `yaml:"cacert"`
	CertFile     string `yaml:"cert"`
	KeyFile      string `yaml:"key"`
	Verify       *bool  `yaml:"verify"`
}

// cloudsFile leaves entries unread, so that a fault in another does no harm.
type cloudsFile struct {
	Clouds map[string]yaml.Node `yaml:"clouds"`
	Public map[string]yaml.Node `yaml:"public-clouds"`
}

var authTypes = []string{"", "password", "v3password", "v3applicationcredential"}

// cloudsProfile reads an entry as OpenStack's clients do: secure.yaml over
// clouds.yaml over the profile in clouds-public.yaml, all in one directory.
func cloudsProfile(path, name string, getenv func(string) string) (profile, error) {
	path, err := findClouds(cmp.Or(path, getenv("OS_CLIENT_CONFIG_FILE")), getenv)
	if err != nil {
		return profile{}, err
	}
	securePath := cmp.Or(getenv("OS_CLIENT_SECURE_FILE"), filepath.Join(filepath.Dir(path), "secure.yaml"))
	publicPath := filepath.Join(filepath.Dir(path), "clouds-public.yaml")
	main, mainErr := readClouds(path, false)
	secure, secureErr := readClouds(securePath, true)
	public, publicErr := readClouds(publicPath, true)
	if err := cmp.Or(mainErr, secureErr, publicErr); err != nil {
		return profile{}, err
	}

	names := slices.Sorted(maps.Keys(main.Clouds))
	if len(names) == 0 {
		return profile{}, fmt.Errorf("%s has no entry under the key clouds", path)
	}
	name = cmp.Or(name, getenv("OS_CLOUD"))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if !slices.Contains(names, name) {
		return profile{}, fmt.Errorf("%s has no cloud %q; name one of [%s]", path, name, strings.Join(names, ", "))
	}
	var own, entry cloudEntry
	if err := cmp.Or(
		overlay(&own, path, main.Clouds[name]),
		overlay(&entry, publicPath, public.Public[own.Profile]),
		overlay(&entry, path, main.Clouds[name]),
		overlay(&entry, securePath, secure.Clouds[name]),
	); err != nil {
		return profile{}, err
	}
	if !slices.Contains(authTypes, entry.AuthType) {
		return profile{}, fmt.Errorf("%s: auth_type %q can't sign in again unattended; use an application credential", path, entry.AuthType)
	}
	return profile{login: entry.Auth, connection: connection{
		region: cmp.Or(entry.Region, getenv("OS_REGION_NAME")), iface: cmp.Or(entry.Interface, entry.EndpointType),
		caFile: entry.CAFile, certFile: entry.CertFile, keyFile: entry.KeyFile, insecure: entry.Verify != nil && !*entry.Verify,
	}}, nil
}

func findClouds(given string, getenv func(string) string) (string, error) {
	if given != "" {
		return given, nil
	}
	dirs := []string{"."}
	if config := getenv("XDG_CONFIG_HOME"); config != "" {
		dirs = append(dirs, filepath.Join(config, "openstack"))
	} else if home := getenv("HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	dirs = append(dirs, "/etc/openstack")
	for _, dir := range dirs {
		for _, name := range []string{"clouds.yaml", "clouds.yml"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", fmt.Errorf("there is none in %s; set cloudsFile or OS_CLIENT_CONFIG_FILE", strings.Join(dirs, ", "))
}

func readClouds(path string, optional bool) (file cloudsFile, err error) {
	text, err := textfile.Read(path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	if err != nil {
		return file, err
	}
	return file, yamlError(path, yaml.Unmarshal(text, &file))
}

func overlay(entry *cloudEntry, path string, node yaml.Node) error {
	if node.IsZero() {
		return nil
	}
	return yamlError(path, node.Decode(entry))
}

var yamlLine = regexp.MustCompile(`line \d+`)

// yamlError keeps only the place of a parser's error, which can quote a secret.
func yamlError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s is not YAML of the expected shape; indent with plain spaces, repeat no key, and quote any value with special characters",
		path, cmp.Or(yamlLine.FindString(err.Error()), "the text"))
}
