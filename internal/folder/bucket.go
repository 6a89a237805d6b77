package folder

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/suggest"
)

// bucket is a prefix in a store that speaks S3's protocol.
type bucket struct {
	client       *minio.Client
	name, prefix string
}

var (
	endpoints  = map[string]string{"s3": "s3.amazonaws.com", "gs": "storage.googleapis.com"}
	parameters = []string{"endpoint", "region", "use_path_style", "disable_https"}
)

// partSize bounds the memory of an upload, and lets an object have 160 GiB.
const partSize = 16 << 20

func newBucket(location string) (Folder, error) {
	u, err := secret.ParseURL(location)
	if err != nil {
		return nil, err
	}
	if u.Scheme == "azblob" && u.User == nil && u.Host != "" {
		return newAzure(u)
	} else if endpoints[u.Scheme] == "" || u.User != nil || u.Host == "" {
		return nil, errors.New("it takes a folder, or s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or azblob://CONTAINER/PREFIX with the keys in the environment")
	}
	query := u.Query()
	for name := range query {
		if !slices.Contains(parameters, name) {
			return nil, fmt.Errorf("a bucket's URL has no parameter %q: did you mean %s?", name, suggest.Nearest(name, parameters))
		}
	}
	endpoint := query.Get("endpoint")
	if u.Scheme == "s3" {
		endpoint = cmp.Or(endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	}
	if endpoint = cmp.Or(endpoint, endpoints[u.Scheme]); !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	server, err := url.Parse(endpoint)
	if err != nil || strings.Trim(server.Path, "/") != "" {
		return nil, errors.New("its endpoint is malformed: write it as https://host:port, without a path")
	}
	options := &minio.Options{
		Secure: server.Scheme != "http" && query.Get("disable_https") != "true", MaxRetries: 3,
		Region: cmp.Or(query.Get("region"), os.Getenv("AWS_REGION")),
		Creds:  credentials.New(new(bucketKeys)),
	}
	if query.Get("use_path_style") == "true" {
		options.BucketLookup = minio.BucketLookupPath
	}
	if u.Scheme == "gs" || server.Hostname() == endpoints["gs"] {
		transport, err := minio.DefaultTransport(options.Secure)
		if err != nil {
			return nil, err
		}
		options.Transport = google{transport, options.Creds}
	}
	b := &bucket{name: u.Host, prefix: prefixOf(u)}
	b.client, err = minio.New(server.Host, options)
	return b, err
}

func prefixOf(u *url.URL) string { return strings.TrimPrefix(strings.Trim(u.Path, "/")+"/", "/") }

func sorted(err error) error {
	switch answer := minio.ToErrorResponse(err); {
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("%w (%w)", ErrNoBucket, err)
	case answer.Code == minio.NoSuchUpload: // a 404 to a completion that is sent again, after its reply was lost
		return err
	case answer.Region != "" && (answer.StatusCode == http.StatusMovedPermanently || answer.Code == minio.AuthorizationHeaderMalformed):
		return change.Configf("the bucket is in another region (%w): give its URL the parameter region=%s", err, answer.Region)
	default:
		return withStatus(answer.StatusCode, err)
	}
}

func (b *bucket) List(ctx context.Context) ([]Entry, error) { return b.list(ctx, b.prefix) }

func (b *bucket) Names(ctx context.Context, subfolder string) ([]string, error) {
	return namesOf(b.list(ctx, b.prefix+subfolder+"/"))
}

func namesOf(files []Entry, err error) (names []string, _ error) {
	for _, file := range files {
		names = append(names, file.Name)
	}
	slices.Sort(names)
	return names, err
}

func (b *bucket) list(ctx context.Context, prefix string) (files []Entry, _ error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, sorted(object.Err)
		}
		if !strings.HasSuffix(object.Key, "/") {
			files = append(files, Entry{strings.TrimPrefix(object.Key, prefix), object.Size})
		}
	}
	return files, ctx.Err()
}

func (b *bucket) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if offset > 0 {
		_ = options.SetRange(offset, 0) // which is a sound range
	}
	object, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, options)
	return object, sorted(err)
}

func (b *bucket) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	return b.put(ctx, name, content, size, minio.PutObjectOptions{PartSize: partSize, DisableMultipart: size <= 4*partSize})
}

// put sends the checksum that every store checks, and without which a bucket with Object Lock refuses a write.
func (b *bucket) put(ctx context.Context, name string, content io.Reader, size int64, options minio.PutObjectOptions) error {
	options.SendContentMd5, options.DisableContentSha256 = true, true
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, content, size, options)
	return sorted(err)
}

func (b *bucket) Remove(ctx context.Context, name string) error {
	return sorted(b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
}

func (b *bucket) Create(ctx context.Context, name string, content []byte) error {
	options := minio.PutObjectOptions{DisableMultipart: true}
	options.SetMatchETagExcept("*")
	return b.put(ctx, name, bytes.NewReader(content), int64(len(content)), options)
}

func (b *bucket) Move(ctx context.Context, from, to string) error {
	_, err := b.client.CopyObject(ctx, minio.CopyDestOptions{Bucket: b.name, Object: b.prefix + to}, minio.CopySrcOptions{Bucket: b.name, Object: b.prefix + from})
	if err != nil {
		return sorted(err)
	}
	return b.Remove(ctx, from)
}
