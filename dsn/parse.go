package dsn

import (
	"errors"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const maxLength = 1 << 20

// collections are the words of a resource name, in their order.
var collections = []string{"projects", "instances", "databases"}

// The path is never quoted: a password with a slash in it ends up there.
var errPath = errors.New("want [host:port/]projects/PROJECT/instances/INSTANCE/databases/DATABASE, then ? and any parameters")

// Parse reads a DSN and validates it. It applies neither defaults nor the
// environment; see [Config.Resolve].
func Parse(dsn string) (Config, error) {
	var c Config
	err := c.parse(trim(dsn))
	if err == nil {
		err = c.Validate()
	}
	if err != nil {
		return Config{}, fmt.Errorf("invalid DSN: %w", err)
	}
	return c, nil
}

func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

func (c *Config) parse(dsn string) error {
	if len(dsn) > maxLength {
		return errors.New("it is longer than 1 MiB")
	}
	path, query := dsn, ""
	if i := strings.IndexAny(dsn, "?;"); i >= 0 {
		path, query = trim(dsn[:i]), dsn[i:]
	}
	// Only a URL has escapes: go-sql-spanner takes the other forms literally.
	scheme, rest, isURL := strings.Cut(path, "://")
	if isURL {
		switch strings.ToLower(scheme) {
		case "spanner", "spandrel":
		case "postgres", "postgresql":
			// PostgreSQL tools insist on a user, which means nothing to Spanner.
			rest = rest[strings.LastIndexByte(rest, '@')+1:]
		default:
			return errors.New("the scheme must be spanner:// or postgresql://, or be left out")
		}
		var err error
		if path, err = url.PathUnescape(rest); err != nil {
			return errPath
		}
	}
	if err := c.parsePath(path); err != nil {
		return err
	}
	return c.parseQuery(query, isURL)
}

func (c *Config) parsePath(path string) error {
	if strings.Contains(path, "@") {
		return errors.New("a user or password before @ means nothing to Spanner: use the credentials parameter")
	}
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	if !slices.Contains(collections, strings.ToLower(parts[0])) {
		c.Endpoint, parts = parts[0], parts[1:]
	}
	for i, name := range c.names() {
		if len(parts) >= 2 && strings.EqualFold(parts[0], collections[i]) && parts[1] != "" {
			*name, parts = parts[1], parts[2:]
		}
	}
	if len(parts) > 0 {
		return errPath
	}
	return nil
}

// names returns the fields that follow each of the collections.
func (c *Config) names() []*string { return []*string{&c.Project, &c.Instance, &c.Database} }

func (c *Config) parseQuery(query string, escaped bool) error {
	type setting struct{ key, value string }
	seen := map[*param]setting{}
	place := "the path"
	for pair := range pairs(query) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			if p := byKey[foldKey(key)]; p != nil {
				return fmt.Errorf("%s has no value: write %[1]s=VALUE", p.key)
			}
			return fmt.Errorf("what follows %s is not key=value", place)
		}
		p, err := lookup(trim(key))
		if err != nil {
			return err
		}
		if value = trim(value); escaped {
			if value, err = url.QueryUnescape(value); err != nil {
				return fmt.Errorf("%s has a bad escape: in a URL, write %% as %%25", p.key)
			}
		}
		if mode := fold(value); p.key == "sslmode" && (mode == "prefer" || mode == "allow") {
			continue // neither asks for TLS nor against it
		}
		if err := p.assign(c, value); err != nil {
			return err
		}
		now := setting{p.key, p.main().get(c)}
		if before, ok := seen[p.main()]; ok && before.value != now.value {
			if before.key != now.key {
				return fmt.Errorf("%s contradicts %s", now.key, before.key)
			}
			return fmt.Errorf("%s is given twice, with different values", p.key)
		}
		seen[p.main()], place = now, p.key
	}
	return nil
}

// pairs splits a query that starts with "?" or ";". In the second form a value
// may hold "&", which then separates only before a known key.
func pairs(query string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 1
		for i := 1; i <= len(query); i++ {
			if i < len(query) && query[i] != ';' && (query[i] != '&' || query[0] == ';' && !startsPair(query[i+1:])) {
				continue
			}
			if pair := trim(query[start:i]); pair != "" && !yield(pair) {
				return
			}
			start = i + 1
		}
	}
}

func startsPair(s string) bool {
	i := strings.IndexAny(s, "=&;")
	return i > 0 && s[i] == '=' && Canonical(s[:i]) != ""
}
