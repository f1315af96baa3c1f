package dsn

import (
	"log/slog"
	"net/url"
	"slices"
	"strings"
)

// Format returns a DSN that parses to c. It includes secrets.
func (c Config) Format() string { return c.format(false) }

// String returns c as a DSN with its secrets redacted.
func (c Config) String() string { return c.format(true) }

// GoString keeps secrets from the %#v verb.
func (c Config) GoString() string { return "dsn.Config(" + c.String() + ")" }

// LogValue keeps secrets from log/slog.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

func (c Config) format(redact bool) string {
	var b strings.Builder
	b.WriteString("spanner://")
	// An endpoint that would be misread before the path stays a parameter.
	if madeOf(c.Endpoint, "-_.:[]") && !slices.Contains(collections, strings.ToLower(c.Endpoint)) {
		b.WriteString(c.Endpoint)
		c.Endpoint = ""
	}
	for i, name := range c.names() {
		if *name != "" {
			b.WriteString("/" + collections[i] + "/" + url.PathEscape(*name))
		}
	}
	separator := "?"
	for _, p := range stored {
		if !p.isSet(&c) {
			continue
		}
		value := url.QueryEscape(p.get(&c))
		if redact && p.secret {
			value = "REDACTED"
		}
		b.WriteString(separator + p.key + "=" + value)
		separator = "&"
	}
	return b.String()
}
