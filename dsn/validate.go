package dsn

import (
	"errors"
	"fmt"
	"maps"
	"strings"
)

// Validate reports the first bad value or contradiction in c, by its key.
func (c Config) Validate() error {
	_, err := c.normalize()
	return err
}

// normalize validates c and returns it as Parse would have built it. Sending
// each value through its text holds a literal to the rules of a DSN.
func (c Config) normalize() (Config, error) {
	n := Config{Project: c.Project, Instance: c.Instance, Database: c.Database}
	for _, p := range stored {
		if !p.isSet(&c) {
			continue
		}
		if err := p.assign(&n, p.get(&c)); err != nil {
			return Config{}, err
		}
	}
	if !maps.Equal(n.SessionLabels, c.SessionLabels) {
		return Config{}, errors.New("invalid value for session_labels: a label holds a space or a separator")
	}
	for _, check := range []func() error{n.checkNames, n.checkSecurity, n.checkPools} {
		if err := check(); err != nil {
			return Config{}, err
		}
	}
	return n, nil
}

func (c *Config) checkNames() error {
	for i, name := range c.names() {
		what := strings.TrimSuffix(collections[i], "s")
		if *name == "" && name != &c.Database && !c.Omni {
			return fmt.Errorf("no %s is named: %w", what, errPath)
		}
		if !madeOf(*name, "-_.:") {
			return fmt.Errorf("the %s ID may hold only letters, digits and - _ . : (parameters follow ? or ;)", what)
		}
	}
	return nil
}

func (c *Config) checkSecurity() error {
	credentials := c.CredentialsFile != "" || c.CredentialsJSON != ""
	plain := "use_plain_text"
	if c.AutoConfigEmulator {
		plain = "auto_config_emulator"
	}
	switch {
	case c.Omni && c.Endpoint == "":
		return errors.New("type=omni needs the server's host:port, before the path or as endpoint")
	case c.CredentialsFile != "" && c.CredentialsJSON != "":
		return errors.New("credentials contradicts credentials_json: give one of them")
	case (c.ClientCertFile == "") != (c.ClientCertKey == ""):
		return errors.New("client_cert_file and client_cert_key must be given together")
	case !c.UsePlainText && !c.AutoConfigEmulator:
		return nil
	case credentials:
		return fmt.Errorf("%s contradicts credentials and credentials_json, which are sent only over TLS", plain)
	case c.CACertFile != "" || c.ClientCertFile != "":
		return fmt.Errorf("%s contradicts ca_cert_file and client_cert_file, which are for TLS", plain)
	case isCloud(c.Endpoint):
		return fmt.Errorf("%s contradicts an endpoint at googleapis.com, which needs TLS and credentials", plain)
	}
	return nil
}

func isCloud(endpoint string) bool {
	host, _, _ := strings.Cut(endpoint[strings.LastIndexByte(endpoint, '/')+1:], ":")
	return strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".googleapis.com")
}

func (c *Config) checkPools() error {
	if c.DynamicChannels && c.NumChannels != 0 {
		return errors.New("num_channels contradicts dynamic_channels: use initial_channels, min_channels and max_channels")
	}
	for _, p := range stored {
		if p.dynamic && !c.DynamicChannels && p.isSet(c) && p.get(c) != p.preset {
			return fmt.Errorf("%s needs dynamic_channels=true", p.key)
		}
	}
	minSessions := 0
	if c.MinSessions != nil {
		minSessions = *c.MinSessions
	}
	for _, r := range []struct {
		lowKey, highKey string
		low, high       int
	}{
		{"min_sessions", "max_sessions", minSessions, c.MaxSessions},
		{"min_channels", "max_channels", c.MinChannels, c.MaxChannels},
		{"min_channels", "initial_channels", c.MinChannels, c.InitialChannels},
		{"initial_channels", "max_channels", c.InitialChannels, c.MaxChannels},
		{"min_rpcs_per_channel", "max_rpcs_per_channel", c.MinRPCsPerChannel, c.MaxRPCsPerChannel},
	} {
		if r.high != 0 && r.low > r.high {
			return fmt.Errorf("%s (%d) is more than %s (%d)", r.lowKey, r.low, r.highKey, r.high)
		}
	}
	return nil
}
