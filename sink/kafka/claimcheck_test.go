package kafka

import (
	"path/filepath"
	"testing"
)

func TestStorageIsAFileOrABucket(t *testing.T) {
	here := t.TempDir()
	t.Chdir(here)
	for text, want := range map[string]string{
		"file:///a%20b": "/a b", "file:///a b": "/a b", "file:///a+b%25%3F": "/a+b%?", "file:/x": "/x",
		"file://localhost/x": "/x", "file://LOCALHOST/x/": "/x",
		"file:relative": filepath.Join(here, "relative"), "file:./a%20b/c": filepath.Join(here, "a b/c"),
		"s3://bucket/x?region=r": "s3://bucket/x?region=r",
		// These are refused.
		"file://other/x": "", "file://relative": "", "file://localhost:1/x": "", "file://localhost": "", "file://": "", "file:": "",
		"file:///100%": "", "file:///x?y": "", "file:///x#y": "", "ftp://host/x": "", "s3://key:secret@bucket/x": "", "/x": "",
	} {
		if got, err := ParseStorage(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q and %v, want %q", text, got, err, want)
		}
	}
}
