package spandrel_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// files returns the repository's files that have the extension, by path.
func files(t *testing.T, extension string) map[string]string {
	found, root := map[string]string{}, os.DirFS(".")
	check(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if path.Ext(name) == extension {
			found[name] = string(must(fs.ReadFile(root, name)))
		}
		return err
	}))
	return found
}

func withoutLayout(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestCodeInTheDocsIsCompiled(t *testing.T) {
	var compiled strings.Builder
	for _, source := range files(t, ".go") {
		compiled.WriteString(withoutLayout(source))
	}
	blocks := 0
	for name, page := range files(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(page, -1) {
			blocks++
			for part := range strings.SplitSeq(block[1], "// ...") {
				if !strings.Contains(compiled.String(), withoutLayout(part)) {
					t.Errorf("%s has code that is in no Go file:\n%s", name, part)
				}
			}
		}
	}
	if blocks == 0 {
		t.Error("the docs have no code")
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for name, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w.-]*[./][\w./-]*)?(?:#([\w-]+))?\)`).FindAllStringSubmatch(page, -1) {
			target := name
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			heading := regexp.MustCompile(`(?im)^#+ \W?` + strings.ReplaceAll(link[2], "-", `\W+`))
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.MatchString(pages[target]) {
				t.Errorf("%s has a broken link: %s", name, link[0])
			}
		}
	}
}
