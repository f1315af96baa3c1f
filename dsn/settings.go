package dsn

import "fmt"

// Kind is the type of the column in which SHOW returns a value.
type Kind uint8

// The kinds of value.
const (
	Text Kind = iota
	Bool      // the text is "true" or "false"
	Int       // the text is a decimal number
)

// Shown is the answer to SHOW.
type Shown struct {
	Key  string // in its documented spelling
	Text string
	Kind Kind
}

// Set changes one setting; NULL restores the driver's default. After an
// error s is unchanged.
func (s *Settings) Set(key, value string) error {
	if isNull(value) {
		return s.Reset(key, &defaults.Settings)
	}
	p, err := settable(key)
	if err != nil {
		return err
	}
	c := Config{Settings: *s}
	if err := p.assign(&c, value); err != nil {
		return err
	}
	if !p.isSet(&c) {
		p.copy(&c, &defaults)
	}
	*s = c.Settings
	return nil
}

// Reset gives one setting the value that it has in from.
func (s *Settings) Reset(key string, from *Settings) error {
	p, err := settable(key)
	if err != nil {
		return err
	}
	c := Config{Settings: *s}
	p.copy(&c, &Config{Settings: *from})
	*s = c.Settings
	return nil
}

func settable(key string) (*param, error) {
	p, err := lookup(key)
	switch {
	case err != nil:
		return nil, err
	case p.scope == readOnly:
		return nil, p.errReadOnly()
	case p.scope == startup:
		return nil, fmt.Errorf("%s is fixed at startup and cannot be changed on a connection: put it in the DSN", p.key)
	}
	return p, nil
}

// Show returns the value of a parameter. It refuses secrets, and results such
// as commit_timestamp, which are no part of a Config.
func (c Config) Show(key string) (Shown, error) {
	p, err := lookup(key)
	switch {
	case err != nil:
		return Shown{}, err
	case p.secret:
		return Shown{}, fmt.Errorf("%s is secret and cannot be shown", p.key)
	case p.get == nil:
		return Shown{}, fmt.Errorf("%s is a result, which only SHOW on a connection can give", p.key)
	}
	shown := Shown{Key: p.key, Text: p.get(&c), Kind: p.kind}
	if p.preset != "" && !p.isSet(&c) {
		shown.Text = p.preset
	}
	return shown, nil
}
