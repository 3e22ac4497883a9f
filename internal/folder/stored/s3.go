package stored

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"path"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/retryafter"
)

// requestTimeout bounds one block's way to or from S3.
const requestTimeout = 2 * time.Minute

// A bucket holds each block as the object PREFIX/USER_ID/BLOCK_ID.
type bucket struct {
	client       minio.Core
	name, prefix string
}

func openBucket(s3 config.S3) (*bucket, error) {
	endpoint, err := url.Parse(s3.Endpoint)
	if err != nil {
		return nil, err
	}
	keys := credentials.NewStaticV4(string(s3.AccessKeyID), string(s3.SecretAccessKey), string(s3.SessionToken))
	if s3.AccessKeyID == "" {
		keys = credentials.NewIAM("")
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Region: s3.Region, MaxRetries: 3,
	})
	if err != nil {
		return nil, fmt.Errorf("workspaces.store: %w", err)
	}
	return &bucket{client: *client, name: s3.Bucket, prefix: s3.Prefix}, nil
}

func (b *bucket) key(userID string, id []byte) string {
	return path.Join(b.prefix, userID, hex.EncodeToString(id))
}

func (b *bucket) put(ctx context.Context, userID string, id, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A file's own digest is checked when it is read, so the request's body needs none.
	options := minio.PutObjectOptions{DisableContentSha256: true}
	body := bytes.NewReader(data)
	_, err := b.client.PutObject(ctx, b.name, b.key(userID, id), body, int64(len(data)), "", "", options)
	return b.explain(err)
}

func (b *bucket) read(ctx context.Context, userID string, id []byte, start, length int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var options minio.GetObjectOptions
	if err := options.SetRange(int64(start), int64(start+length-1)); err != nil {
		return nil, err
	}
	body, _, _, err := b.client.GetObject(ctx, b.name, b.key(userID, id), options)
	if err != nil {
		return nil, b.explain(err)
	}
	defer body.Close()
	data := make([]byte, length)
	_, err = io.ReadFull(body, data)
	return data, b.explain(err)
}

func (b *bucket) remove(ctx context.Context, userID string, id []byte) error {
	return b.explain(b.client.RemoveObject(ctx, b.name, b.key(userID, id), minio.RemoveObjectOptions{}))
}

func (b *bucket) removeUser(ctx context.Context, userID string) error {
	listing := minio.ListObjectsOptions{Prefix: path.Join(b.prefix, userID) + "/", Recursive: true}
	for object := range b.client.ListObjectsIter(ctx, b.name, listing) {
		err := object.Err
		if err == nil {
			err = b.client.RemoveObject(ctx, b.name, object.Key, minio.RemoveObjectOptions{})
		}
		if err != nil {
			return b.explain(err)
		}
	}
	return nil
}

// CheckBucket asks for what every use needs: that the bucket is there, and takes the keys.
func CheckBucket(ctx context.Context, s3 config.S3) error {
	b, err := openBucket(s3)
	if err != nil {
		return err
	}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, MaxKeys: 1}) {
		return b.explain(object.Err)
	}
	return b.explain(ctx.Err())
}

// explain tells a refusal from an outage.
func (b *bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	answer := minio.ToErrorResponse(err)
	status := answer.StatusCode
	isBusy := retryafter.Passing(status) || answer.Code == "RequestTimeout"
	if status >= 300 && status < 500 && !isBusy {
		return fmt.Errorf("%w: the bucket %s answers %s: %s", errLasting, b.name, answer.Code, answer.Message)
	}
	return fmt.Errorf("the bucket %s: %w", b.name, err)
}

// RemoveUser removes what S3 holds of a user who has been erased. All else has gone with their row.
func (s *Store) RemoveUser(ctx context.Context, userID string) error {
	if s.bucket == nil {
		return nil
	}
	return s.bucket.removeUser(ctx, userID)
}
