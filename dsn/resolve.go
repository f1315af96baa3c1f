package dsn

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

// sessionsPerChannel is the number of calls that one channel carries at once.
const sessionsPerChannel = 100

// defaults has every preset of the table.
var defaults = func() (c Config) {
	for _, p := range stored {
		if p.preset == "" {
			continue
		}
		if err := p.set(&c, p.preset); err != nil {
			panic("dsn: the default of " + p.key + " is invalid")
		}
	}
	return c
}()

// Resolve validates c and returns a copy with the environment applied and the
// defaults filled in. MultiplexedSessions is left as it is, Endpoint stays
// empty for Cloud Spanner, and NumChannels stays zero with DynamicChannels.
// Resolving the result changes nothing.
func (c Config) Resolve() (Config, error) {
	c, err := c.normalize()
	if err != nil {
		return Config{}, err
	}
	if err := errors.Join(c.applyEmulator(), c.applyEnvironment()); err != nil {
		return Config{}, err
	}
	c.Project, c.Instance = c.location()
	c.sizePools()
	multiplexed, channels := c.MultiplexedSessions, c.NumChannels
	for _, p := range stored {
		if !p.isSet(&c) {
			p.copy(&c, &defaults)
		}
	}
	c.MultiplexedSessions, c.NumChannels = multiplexed, channels
	return c, nil
}

func getenv(name string) string { return trim(os.Getenv(name)) }

func (c *Config) applyEmulator() error {
	host := getenv("SPANNER_EMULATOR_HOST")
	if host == "" && !c.AutoConfigEmulator {
		if c.UsePlainText && c.Endpoint == "" {
			return errors.New("use_plain_text needs an endpoint or SPANNER_EMULATOR_HOST: Cloud Spanner accepts only TLS")
		}
		return nil
	}
	c.Endpoint = cmp.Or(c.Endpoint, host, "localhost:9010")
	if _, address, ok := strings.Cut(c.Endpoint, "://"); ok && !strings.HasPrefix(c.Endpoint, "unix:") {
		c.Endpoint = strings.Trim(address, "/")
	}
	if _, err := parseAddress(c.Endpoint); err != nil || c.Endpoint == "" {
		return errors.New("invalid emulator address in SPANNER_EMULATOR_HOST or endpoint: want host:port")
	}
	if isCloud(c.Endpoint) {
		return errors.New("SPANNER_EMULATOR_HOST turns TLS off, but the endpoint is at googleapis.com: unset the variable")
	}
	c.UsePlainText = true
	c.CredentialsFile, c.CredentialsJSON = "", ""
	c.CACertFile, c.ClientCertFile, c.ClientCertKey = "", "", ""
	return nil
}

func (c *Config) applyEnvironment() error {
	for _, v := range []struct{ name, key string }{
		{"SPANNER_OPTIMIZER_VERSION", "optimizer_version"},
		{"SPANNER_OPTIMIZER_STATISTICS_PACKAGE", "optimizer_statistics_package"},
		{"SPANNER_DEFAULT_STATEMENT_CACHE_SIZE", "statement_cache_size"},
	} {
		p, value := byKey[fold(v.key)], getenv(v.name)
		if value == "" || p.isSet(c) {
			continue
		}
		if err := p.assign(c, value); err != nil {
			return fmt.Errorf("%s: %w", v.name, err)
		}
		if v.key == "statement_cache_size" && c.StatementCacheSize == 0 {
			c.DisableStatementCache = true
		}
	}
	return nil
}

// sizePools makes a default bound give way to the bounds that were chosen.
func (c *Config) sizePools() {
	if c.MinSessions == nil {
		c.MinSessions = new(min(*defaults.MinSessions, cmp.Or(c.MaxSessions, defaults.MaxSessions)))
	}
	c.MaxSessions = cmp.Or(c.MaxSessions, max(defaults.MaxSessions, *c.MinSessions))

	c.MaxChannels = cmp.Or(c.MaxChannels, max(defaults.MaxChannels, c.MinChannels, c.InitialChannels))
	c.InitialChannels = cmp.Or(c.InitialChannels, min(max(defaults.InitialChannels, c.MinChannels), c.MaxChannels))
	c.MinChannels = cmp.Or(c.MinChannels, min(defaults.MinChannels, c.InitialChannels))
	c.MaxRPCsPerChannel = cmp.Or(c.MaxRPCsPerChannel, max(defaults.MaxRPCsPerChannel, c.MinRPCsPerChannel))
	// A lower threshold for growth takes the one for shrinking down with it.
	scaled := min(c.MaxRPCsPerChannel, defaults.MaxRPCsPerChannel) * defaults.MinRPCsPerChannel / defaults.MaxRPCsPerChannel
	c.MinRPCsPerChannel = cmp.Or(c.MinRPCsPerChannel, scaled, 1)

	if c.NumChannels == 0 && !c.DynamicChannels {
		c.NumChannels = defaults.NumChannels
		if c.regularSessions() {
			c.NumChannels = min(max(c.NumChannels, (c.MaxSessions-1)/sessionsPerChannel+1), maxChannels)
		}
	}
}

func (c *Config) regularSessions() bool {
	if c.MultiplexedSessions != nil {
		return !*c.MultiplexedSessions
	}
	multiplexed, err := parseBool(getenv("GOOGLE_CLOUD_SPANNER_MULTIPLEXED_SESSIONS"))
	return err == nil && !multiplexed
}
