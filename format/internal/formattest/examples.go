package formattest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

var update = flag.Bool("update", false, "rewrite the examples in docs/formats")

const fence = "```"

// example matches a comment that names a variant and a kind of change, and the block after it if there is one.
var example = regexp.MustCompile(`(?ms)^<!-- example: (\S+) (\S+) -->\n(?:` + fence + `.*?^` + fence + `\n)?`)

// Page is a page of docs/formats. Each line <!-- example: VARIANT KIND --> in it is followed by the messages that one
// of the variants makes of one kind of change.
type Page struct {
	Name     string
	Variants map[string]change.Format
	// Changes holds the page's own kinds, besides those that Change has.
	Changes map[string]*change.Batch
}

// Check fails if an example is not true, or with the flag -update rewrites it. The test's package is in format/.
func (p Page) Check(t *testing.T) {
	path := filepath.Join("..", "..", "docs", "formats", p.Name)
	page, err := os.ReadFile(path)
	if err != nil || !example.Match(page) {
		t.Fatalf("%s has no examples: %v", path, err)
	}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.UnixMicro(committed).Truncate(time.Second).Add(412 * time.Millisecond))) // the encoders' clock
		page = example.ReplaceAllFunc(page, func(old []byte) []byte {
			names := example.FindStringSubmatch(string(old))
			made := fmt.Sprintf("<!-- example: %s %s -->\n%stext\n%s%s\n", names[1], names[2], fence, p.render(t, names[1], names[2]), fence)
			if made != string(old) && !*update {
				t.Errorf("%s is out of date: run this test with -update. It should have\n%s", path, made)
			}
			return []byte(made)
		})
	})
	if *update {
		if err := os.WriteFile(path, page, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (p Page) render(t *testing.T, variant, kind string) string {
	format, b, out := p.Variants[variant], p.Changes[kind], new(change.Messages)
	if format == nil {
		t.Fatalf("the test has no variant %s", variant)
	}
	if b == nil {
		b = Change(t, kind)
	}
	if err := format.NewEncoder(Server, false).Encode(b, out); err != nil || len(out.List) == 0 {
		t.Fatalf("%s %s gives %d messages: %v", variant, kind, len(out.List), err)
	}
	return Render(out)
}

// Render shows messages as the manual does.
func Render(out *change.Messages) string {
	if len(out.List) > 0 && out.List[0].Topic == "" && out.Topics == nil { // a script
		return string(out.Values)
	}
	var shown []string
	for _, m := range out.List {
		topic := m.Topic
		switch m.Partition.By {
		case change.ByNumber:
			topic += fmt.Sprint(", partition ", m.Partition.N)
		case change.EveryPartition:
			topic += ", every partition"
		case change.EveryTopic:
			topic = strings.Join(out.Topics, " and ") + ", every partition"
		}
		text := line("topic", topic) + line("key", show(out.Key(m.Key), m.KeyForm))
		for _, h := range out.Headers[m.Headers.Start:m.Headers.End] {
			text += line("header", h.Name+": "+show(out.Key(h.Value), change.FormText))
		}
		shown = append(shown, text+line("value", show(out.Value(m.Value), m.ValueForm)))
	}
	return strings.Join(shown, "\n")
}

func show(data []byte, form change.Form) string {
	switch {
	case data == nil:
		return "(none)"
	case form == change.FormBinary:
		return strings.TrimSuffix(hexLine.ReplaceAllString(fmt.Sprintf("% x ", data), "$1\n        "), " ")
	}
	return string(data)
}

var hexLine = regexp.MustCompile(`((?:\w\w ){35}\w\w) \b`)

// piece matches text up to and with a comma that is outside any string.
var piece = regexp.MustCompile(`(?s)(?:"(?:\\.|[^"\\])*"|[^,])*,? ?`)

// line breaks a long text after commas.
func line(label, text string) string {
	const indent, width = 8, 120
	done, last := "", fmt.Sprintf("%-*s", indent, label)
	for _, next := range piece.FindAllString(text, -1) {
		if len(last) > indent && len(last)+len(next) > width {
			done, last = done+strings.TrimRight(last, " ")+"\n", strings.Repeat(" ", indent)
		}
		last += next
	}
	return done + last + "\n"
}
