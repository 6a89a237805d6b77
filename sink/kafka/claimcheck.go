package kafka

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/folder"
	"github.com/tailrace-cdc/tailrace/internal/jsonw"
	"github.com/tailrace-cdc/tailrace/internal/statedir"
)

const locationHeader = "__tailrace.claim_check"

// ClaimCheck stores the records that are too large for their topics, and sends a pointer in the place of each.
type ClaimCheck struct {
	// Folder is an absolute path or a bucket's URL, or empty for no claim check.
	Folder string
	// RawValue stores the value alone, and not a JSON object with the key and the value in base 64.
	RawValue bool
	// Format is nil unless the feed's has a pointer of its own.
	Format change.PointerFormat

	// bucket is nil for a local folder, and until prepare.
	bucket folder.Folder
}

// ParseStorage returns the Folder of a URL. That of file:PATH may be relative.
func ParseStorage(text string) (string, error) {
	const example = "write it as file:///var/lib/large"
	rest, isFile := strings.CutPrefix(text, "file:")
	if !isFile && strings.Contains(text, "://") {
		if _, err := folder.At(text); err != nil {
			return "", err
		}
		return text, nil
	}
	if authority, has := strings.CutPrefix(rest, "//"); isFile && has {
		host, _, _ := strings.Cut(authority, "/")
		if host != "" && !strings.EqualFold(host, "localhost") {
			return "", errors.New("it names a host, and the folder must be mounted on this one: " + example + ", with three slashes, or as file:large for a relative path")
		}
		rest = authority[len(host):]
	}
	if !isFile || rest == "" {
		return "", errors.New("it takes a folder or a bucket that consumers can read too: " + example + ", or as s3://BUCKET/PREFIX")
	}
	path, err := url.PathUnescape(rest)
	if err != nil || strings.ContainsAny(rest, "?#") {
		return "", errors.New("it is a URL without a query or a fragment: in the folder's name, write % as %25, ? as %3F and # as %23")
	}
	return filepath.Abs(path)
}

// prepare makes the folder, and finds out before any large record whether it can be written.
func (c *ClaimCheck) prepare() error {
	if c.Folder == "" || c.bucket != nil {
		return nil
	} else if !filepath.IsAbs(c.Folder) {
		return c.prepareBucket()
	}
	err := os.MkdirAll(c.Folder, 0o777) //nolint:gosec // the umask decides who can read the events
	if err == nil {
		var probe *renameio.PendingFile
		if probe, err = renameio.TempFile(c.Folder, filepath.Join(c.Folder, "probe")); err == nil {
			err = probe.Cleanup()
		}
	}
	if err != nil {
		return change.Configf("prepare the claim check's folder: %w: give a writable one in claim-check-storage-uri", err)
	}
	_ = statedir.SyncFolder(filepath.Dir(c.Folder)) // which need not be readable
	return nil
}

func (c *ClaimCheck) prepareBucket() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	bucket, err := folder.At(c.Folder)
	if err == nil {
		err = bucket.Put(ctx, "_probe", strings.NewReader("probe"), int64(len("probe")))
	}
	if err != nil {
		return change.Configf("prepare the claim check's bucket: %w: give a writable one in claim-check-storage-uri", err)
	}
	_ = bucket.Remove(ctx, "_probe") // which need not be allowed
	c.bucket = bucket
	return nil
}

func (c *ClaimCheck) locate(name string) string {
	if c.bucket == nil {
		return (&url.URL{Scheme: "file", Path: filepath.Join(c.Folder, name)}).String()
	}
	prefix, _, _ := strings.Cut(c.Folder, "?")
	return strings.TrimRight(prefix, "/") + "/" + name
}

func (c *ClaimCheck) store(ctx context.Context, timeout time.Duration, name string, content []byte) error {
	if c.bucket == nil {
		err := renameio.WriteFile(filepath.Join(c.Folder, name), content, 0o666, renameio.WithTempDir(c.Folder))
		return cmp.Or(err, statedir.SyncFolder(c.Folder))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout+folder.TransferTime(int64(len(content))))
	defer cancel()
	err := c.bucket.Put(ctx, name, bytes.NewReader(content), int64(len(content)))
	if err != nil && folder.MayPass(err) {
		return change.Transientf("%w", err)
	}
	return err
}

// nameOf returns a name that a replay repeats, although the value may then have another processing time.
func (w *writer) nameOf(b *change.Batch, m *change.Message, r *kgo.Record) string {
	identity := fmt.Appendf(nil, "%q %q %q ", w.sink.config.Feed, r.Topic, r.Key)
	if m.Row == 0 {
		identity = append(identity, r.Value...)
	} else {
		// The commit time tells apart two logs that count alike, such as one before and after a reset.
		row := &b.Rows[m.Row-1]
		txn := &b.Txns[row.Txn]
		identity = fmt.Appendf(identity, "%q %d %q %d %d", b.Bytes(txn.ID), txn.CommitTime, row.Table.TableName, row.Ordinal, row.Op)
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, identity).String() + ".json"
}

// checkIn makes a record durable in the folder, and then turns it into the pointer. It leaves one that cannot be helped so.
func (w *writer) checkIn(b *change.Batch, m *change.Message, r *kgo.Record, limit int) error {
	c := &w.sink.config.ClaimCheck
	name := w.nameOf(b, m, r)
	location, pointer := c.locate(name), *r
	pointer.Headers = append(slices.Clip(r.Headers), kgo.RecordHeader{Key: locationHeader, Value: []byte(location)})
	if pointer.Value = append(jsonw.Name([]byte(`{"claimCheckLocation":`), location), '}'); c.Format != nil {
		pointer.Value = c.Format.Pointer(r.Value, location)
	}
	if pointer.Value == nil || sizeOf(&pointer) > limit {
		return nil
	}
	stored := r.Value
	if !c.RawValue {
		stored, _ = json.Marshal(map[string][]byte{"key": r.Key, "value": r.Value}) // bytes cannot fail
	}
	if err := c.store(w.life, w.sink.config.Timeout, name, stored); err != nil {
		return fmt.Errorf("store a record that is too large for topic %s: %w: make room in that folder or repair it, and run again; nothing is lost", r.Topic, err)
	}
	*r = pointer
	return nil
}

// tooLargeFix names what else there is to do, beside raising the topic's limit.
func (c *ClaimCheck) tooLargeFix() string {
	if c.Folder == "" {
		return "store such records elsewhere with --with large-message-handle-option=claim-check --with claim-check-storage-uri=file:///FOLDER"
	}
	return "leave the table out with --tables, since the claim check has no pointer for this record that fits"
}
