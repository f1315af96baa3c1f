package sqltext

import "strings"

// phrases are the settings that SQL names with keywords.
var phrases = []struct {
	words []string
	key   string
}{
	{[]string{"TIME", "ZONE"}, "timezone"},
	{[]string{"SESSION", "AUTHORIZATION"}, "session_authorization"},
	{[]string{"TRANSACTION", "ISOLATION", "LEVEL"}, "transaction_isolation"},
	{[]string{"TRANSACTION", "READ", "ONLY"}, "transaction_read_only"},
	{[]string{"TRANSACTION", "DEFERRABLE"}, "transaction_deferrable"},
	{[]string{"TRANSACTION", "NOT", "DEFERRABLE"}, "transaction_deferrable"},
}

func (p *commandParser) phrase() string {
	for _, phrase := range phrases {
		if p.accept(phrase.words...) {
			return phrase.key
		}
	}
	return ""
}

func (p *commandParser) setting() string {
	if key := p.phrase(); key != "" {
		return key
	}
	var parts []string
	for _, part := range p.path() {
		parts = append(parts, part.folded())
	}
	key := strings.Join(parts, ".")
	if key == "" {
		p.expected("the name of a setting")
	}
	return key
}

func (p *commandParser) set() {
	if ahead := p.cursor; !ahead.accept("SESSION", "AUTHORIZATION") {
		if p.Local = p.optional("LOCAL"); !p.Local {
			p.optional("SESSION")
		}
	}
	switch {
	case p.accept("CHARACTERISTICS", "AS", "TRANSACTION"):
		p.Op = OpSetSessionCharacteristics
		p.modes()
		return
	case p.accept("TRANSACTION"):
		p.Op = OpSetTransaction
		p.modes()
		return
	}
	p.Op, p.Name = OpSet, p.setting()
	if !p.acceptOne("=", "TO") {
		switch p.Name {
		case "names":
			p.Name = "client_encoding"
		case "schema":
			p.Name = "search_path"
		case "timezone":
			if p.Default = p.accept("LOCAL"); p.Default {
				return
			}
			if p.accept("INTERVAL") {
				p.Value = p.value()
				p.accept("HOUR")
				p.accept("TO", "MINUTE")
				return
			}
		case "role", "session_authorization":
		default:
			p.expected("= or TO")
		}
	}
	if p.Default = p.accept("DEFAULT"); p.Default {
		return
	}
	values := []string{p.value()}
	for p.accept(",") {
		values = append(values, p.value())
	}
	p.Value = strings.Join(values, ", ")
}

// value reads a quoted value, or a bare one such as on, -1, 10s or Europe/Oslo.
func (p *commandParser) value() string {
	if p.token.Kind == String || p.token.Kind == QuotedName {
		return p.take().Value()
	}
	start, end := p.token.Pos, p.token.Pos
	for p.token.Pos == end && (p.token.Kind == Word || p.token.Kind == Number || strings.IndexByte("+-./:", p.token.punctuation()) >= 0) {
		end = p.take().end()
	}
	if start == end {
		p.expected("a value")
	}
	return p.lexer.sql[start:end]
}
