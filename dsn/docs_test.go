package dsn

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/dsn.md")

const (
	page   = "../docs/dsn.md"
	marker = "<!-- The rest is generated: go test ./dsn -run TestReference -update -->\n"
)

func reference() string {
	var b strings.Builder
	for _, section := range sections {
		where := map[scope]string{
			startup:    "Set in the DSN only.",
			connection: "Set in the DSN or with `SET`.",
			readOnly:   "`SHOW` reads these. The DSN and `SET` refuse them.",
		}[section.scope]
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n| key | default | meaning |\n|---|---|---|\n", section.title, where)
		for _, p := range section.params {
			preset, doc := "", p.doc
			if shown, err := (Config{}).Show(p.key); err == nil && shown.Text != "" && p.aliasOf == "" {
				preset = "`" + shown.Text + "`"
			}
			if p.aliasOf != "" {
				doc = "Sets `" + p.aliasOf + "`. " + doc
			}
			if p.secret {
				doc += " Secret."
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", p.key, preset, doc)
		}
	}
	return b.String()
}

func TestReferencePageIsTrue(t *testing.T) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, tables, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), marker)
	if *update {
		if err := os.WriteFile(page, []byte(prose+marker+reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != reference() {
		t.Error("docs/dsn.md is out of date: run this test with -update")
	}
	_, examples, _ := strings.Cut(prose, "```\n")
	examples, _, _ = strings.Cut(examples, "\n```")
	for dsn := range strings.SplitSeq(examples, "\n") {
		mustParse(t, dsn)
	}
}
