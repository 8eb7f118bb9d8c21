package testserver

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The keys that the server of [S3] takes.
const (
	S3Key    = "tester"
	S3Secret = "not-a-real-secret"
)

// S3 starts SeaweedFS and returns the s3:// URL, with keys, of an empty bucket.
func S3(t testing.TB) string {
	t.Helper()
	dir, port := t.TempDir(), Port(t)
	users := filepath.Join(t.TempDir(), "users.json")
	err := os.WriteFile(users, []byte(`{"identities": [{"name": "tester", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "`+S3Key+`", "secretKey": "`+S3Secret+`"}]}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	client, err := minio.New("127.0.0.1:"+port, &minio.Options{Creds: credentials.NewStaticV4(S3Key, S3Secret, ""), MaxRetries: 1})
	if err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0",
		"-s3", "-s3.port=" + port, "-s3.port.iceberg=0", "-s3.config=" + users,
		"-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+name+"="+Port(t))
	}
	ready := func(ctx context.Context) error {
		_ = client.MakeBucket(ctx, "bucket", minio.MakeBucketOptions{}) // the write below is the proof
		if _, err := client.PutObject(ctx, "bucket", "probe", strings.NewReader("x"), 1, minio.PutObjectOptions{}); err != nil {
			return err
		}
		return client.RemoveObject(ctx, "bucket", "probe", minio.RemoveObjectOptions{})
	}
	Start(t, ready, "weed", args...)
	return "s3://" + S3Key + ":" + S3Secret + "@bucket?endpoint=http://127.0.0.1:" + port
}
