package nats

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHugeCredentialsFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "user.creds")
	must(t, os.WriteFile(path, make([]byte, mostCredentialBytes+1), 0o600))
	_, _, err := connectionOptions(&Config{URL: "nats://broker:4222", CredentialsFile: path})
	if err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Fatalf("got %v", err)
	}
}
