package folder

import (
	"bytes"
	"crypto/md5" //nolint:gosec // S3's checksum
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// mockS3 leaves the process no keys but those in its variables.
func mockS3(t *testing.T, handler http.HandlerFunc) Folder {
	t.Helper()
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for _, name := range []string{"AWS_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		t.Setenv(name, "")
	}
	f, err := At("s3://bucket/p?region=us-east-1&endpoint=" + serve(t, handler))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

func TestS3AnswersAreSorted(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		// want is nil for a failure that may pass.
		want error
	}{
		{412, "PreconditionFailed", fs.ErrExist},
		{409, "ConditionalRequestConflict", nil},
		{404, "NoSuchUpload", nil},
		{404, "NoSuchBucket", ErrNoBucket},
		{403, "AccessDenied", fs.ErrPermission},
		{501, "NotImplemented", errors.ErrUnsupported},
		{301, "PermanentRedirect", change.ErrConfig},
		{400, "AuthorizationHeaderMalformed", change.ErrConfig},
	} {
		err := mockS3(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			refuse(w, c.status, c.code)
		}).Create(t.Context(), "a", []byte("text"))
		if err == nil || MayPass(err) != (c.want == nil) || c.want != nil && !errors.Is(err, c.want) ||
			errors.Is(err, change.ErrConfig) && !strings.Contains(err.Error(), "region=eu-west-1") {
			t.Errorf("%s gave %v, want %v", c.code, err, c.want)
		}
	}
}

func TestEveryWriteHasTheChecksumThatObjectLockNeeds(t *testing.T) {
	f := mockS3(t, func(w http.ResponseWriter, r *http.Request) {
		hash := md5.New() //nolint:gosec // S3's checksum
		_, _ = io.Copy(hash, r.Body)
		switch {
		case r.URL.Query().Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>bucket</Bucket></CompleteMultipartUploadResult>")
		case r.Header.Get("Content-Md5") != base64.StdEncoding.EncodeToString(hash.Sum(nil)):
			refuse(w, http.StatusBadRequest, "InvalidRequest")
		}
	})
	for _, size := range []int64{1, 4*partSize + 1} {
		if err := f.Put(t.Context(), "a", bytes.NewReader(make([]byte, size)), size); err != nil {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestKeysThatCannotBeRenewedAreAFailureThatMayPass(t *testing.T) {
	f := mockS3(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			refuse(w, http.StatusForbidden, "AccessDenied")
		}
	})
	write := func() error { return f.Create(t.Context(), "a", []byte("text")) }
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	if err := write(); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("without keys: %v", err)
	}
	var down atomic.Bool
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `{"AccessKeyId":"key","SecretAccessKey":"secret","Expiration":%q}`, time.Now().Add(-time.Hour).Format(time.RFC3339))
	}))
	for _, isDown := range []bool{false, true, false} {
		down.Store(isDown)
		if err := write(); (err != nil) != isDown || isDown && !MayPass(err) {
			t.Fatalf("with the role's server down=%t: %v", isDown, err)
		}
	}
}

func TestAzureMovesNoPartOfABlob(t *testing.T) {
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete || r.Method == http.MethodPut && r.URL.Query().Get("comp") != "block" {
			t.Errorf("got %s %s after a download that was cut", r.Method, r.URL.Path)
		}
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "short")
	})
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "SharedAccessSignature=sig=a;BlobEndpoint="+endpoint+"/account")
	f, err := At("azblob://container")
	if err == nil {
		err = f.Move(t.Context(), "a", "b")
	}
	if !errors.Is(err, io.ErrUnexpectedEOF) || !MayPass(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnEndpointsPathIsNotIgnored(t *testing.T) {
	if _, err := At("s3://bucket?endpoint=https://store.invalid/s3"); err == nil || !strings.Contains(err.Error(), "without a path") {
		t.Errorf("got %v", err)
	}
}
