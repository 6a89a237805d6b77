package awsiam

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// The signatures are those of aws-sdk-go-v2's signer.
func TestTokensAreSignedAsAmazonSignsThem(t *testing.T) {
	for _, c := range []struct{ host, port, user, session, want string }{
		{"shop.abc.eu-west-1.rds.amazonaws.com", "5432", "cdc", "", "Action=connect&DBUser=cdc&X-Amz-Algorithm=AWS4-HMAC-SHA256" +
			"&X-Amz-Credential=test-id%2F20000101%2Feu-west-1%2Frds-db%2Faws4_request&X-Amz-Date=20000101T000000Z&X-Amz-Expires=900" +
			"&X-Amz-SignedHeaders=host&X-Amz-Signature=e4d75a390fad7e5b906a6d74f454bcf2c3485075f2538c6518b30cf559c3db10"},
		{"shop.abc.rds.cn-north-1.amazonaws.com.cn", "3306", "a b+c", "a/b+c=", "Action=connect&DBUser=a%20b%2Bc&X-Amz-Algorithm=AWS4-HMAC-SHA256" +
			"&X-Amz-Credential=test-id%2F20000101%2Fcn-north-1%2Frds-db%2Faws4_request&X-Amz-Date=20000101T000000Z&X-Amz-Expires=900&X-Amz-Security-Token=a%2Fb%2Bc%3D" +
			"&X-Amz-SignedHeaders=host&X-Amz-Signature=0fd8b3d29a04a3889c619cd9d2b6ccac9de7946dc48dc6d5084f4efb4eb9132b"},
	} {
		keys, address := Keys{AccessKeyID: "test-id", SecretAccessKey: "test-secret", SessionToken: c.session}, c.host+":"+c.port
		if got := sign(keys, Region(c.host), address, c.user, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)); got != address+"/?"+c.want {
			t.Errorf("got %s", got)
		}
	}
}

// withoutAmbientKeys leaves only a credentials file, and returns what writes a profile to it.
func withoutAmbientKeys(t *testing.T) func(profile, id string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	path := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", path)
	t.Setenv("AWS_CONFIG_FILE", path+".none")
	return func(profile, id string) {
		if err := os.WriteFile(path, fmt.Appendf(nil, "[%s]\naws_access_key_id=%s\naws_secret_access_key=test-secret\n", profile, id), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func expectKey(t *testing.T, identity *Identity, want string) {
	t.Helper()
	if keys, err := identity.Keys(t.Context()); keys.AccessKeyID != want {
		t.Errorf("want %s, got %q, %v", want, keys.AccessKeyID, err)
	}
}

func TestKeysAreReadAgain(t *testing.T) {
	write, own, named := withoutAmbientKeys(t), &Identity{}, &Identity{Profile: "cdc"}
	for _, id := range []string{"first", "second"} {
		write("default", id)
		expectKey(t, own, id)
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	expectKey(t, own, "variable")
	if _, err := named.Keys(t.Context()); !errors.Is(err, change.ErrConfig) || !strings.Contains(err.Error(), "the profile cdc") {
		t.Errorf("a missing profile: %v", err)
	}
	write("cdc", "third")
	expectKey(t, named, "third")
}

func TestARoleIsAssumedAgainOnceItsKeysExpire(t *testing.T) {
	withoutAmbientKeys(t)("default", "own")
	var calls atomic.Int64
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") != "arn:aws:iam::1:role/cdc" || r.FormValue("ExternalId") != "x" || !strings.Contains(r.Header.Get("Authorization"), "Credential=own/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		call := calls.Add(1)
		fmt.Fprintf(w, `<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials><AccessKeyId>role%d</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			call, time.Now().Add(time.Duration(2*call-3)*time.Hour).Format(time.RFC3339))
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	identity := &Identity{Role: "arn:aws:iam::1:role/cdc", ExternalID: "x"}
	for _, want := range []string{"role1", "role2", "role2"} { // Only the first have expired.
		expectKey(t, identity, want)
	}
	if _, err := (&Identity{Role: "other"}).Keys(t.Context()); err == nil || !strings.Contains(err.Error(), "sts:AssumeRole") {
		t.Errorf("a refused role: %v", err)
	}
}
