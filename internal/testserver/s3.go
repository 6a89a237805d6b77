package testserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3 is a SeaweedFS with one empty bucket.
type S3 struct{ Server }

const s3Bucket, s3Key, s3Secret = "bucket", "tailrace", "s3cret"

// StartS3 waits until the store takes objects.
func StartS3() (*S3, error) {
	home, err := installed("seaweedfs")
	if err != nil {
		return nil, err
	}
	s := new(S3)
	return s, launch("s3", func(p *Process) error {
		if err := s.attach(p); err != nil {
			return err
		}
		p.ready, p.stop = s.makeBucket, syscall.SIGKILL
		p.argv = []string{
			filepath.Join(home, "bin", "weed"), "server", "-s3", "-dir=" + p.Dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false",
			"-master.volumeSizeLimitMB=256", "-volume.max=20", "-master.raftHashicorp", "-s3.port.iceberg=0", "-s3.config=" + p.path("users.json"),
			"-filer.localSocket=" + p.path("filer"), "-s3.localSocket=" + p.path("s3"), fmt.Sprint("-s3.port=", s.Port),
		}
		for _, name := range []string{"s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"} {
			port, err := p.reservePort()
			if err != nil {
				return err
			}
			p.argv = append(p.argv, fmt.Sprintf("-%s=%d", name, port))
		}
		return os.WriteFile(p.path("users.json"), fmt.Appendf(nil,
			`{"identities": [{"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s3Key, s3Secret), 0o600)
	})
}

func (s *S3) makeBucket() error {
	client, err := s.client()
	if err != nil {
		return err
	}
	_ = client.MakeBucket(context.Background(), s3Bucket, minio.MakeBucketOptions{}) // an earlier try may have
	_, err = client.PutObject(context.Background(), s3Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
	return err
}

// URL returns that of a prefix in the bucket.
func (s *S3) URL(prefix string) string {
	return "s3://" + s3Bucket + "/" + prefix + "?endpoint=http://" + s.Addr()
}

// Env returns the variables that give a program access.
func (*S3) Env() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + s3Key, "AWS_SECRET_ACCESS_KEY=" + s3Secret}
}

// Download copies the objects under a prefix into a folder.
func (s *S3) Download(prefix, folder string) error {
	client, err := s.client()
	if err != nil {
		return err
	}
	ctx := context.Background()
	for object := range client.ListObjectsIter(ctx, s3Bucket, minio.ListObjectsOptions{Prefix: prefix + "/", Recursive: true}) {
		if object.Err != nil {
			return object.Err
		}
		err := client.FGetObject(ctx, s3Bucket, object.Key, filepath.Join(folder, strings.TrimPrefix(object.Key, prefix)), minio.GetObjectOptions{})
		if err != nil && minio.ToErrorResponse(err).Code != minio.NoSuchKey { // a running feed removes some
			return err
		}
	}
	return nil
}

func (s *S3) client() (*minio.Client, error) {
	return minio.New(s.Addr(), &minio.Options{Creds: credentials.NewStaticV4(s3Key, s3Secret, ""), MaxRetries: 1})
}
