package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // azblob://
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/trigger/syncblob"
)

func openBucket(ctx context.Context, directoryOrURL string) (*blob.Bucket, error) {
	if strings.Contains(directoryOrURL, "://") {
		return openContainer(ctx, directoryOrURL)
	}
	// NoTempDir, because a file in the system's temporary directory cannot be renamed across volumes.
	return fileblob.OpenBucket(directoryOrURL,
		&fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
}

// openContainer checks access immediately. A wrong name would otherwise surface only after hours of retries.
func openContainer(ctx context.Context, url string) (*blob.Bucket, error) {
	bucket, err := blob.OpenBucket(ctx, url)
	if err != nil {
		return nil, err
	}
	if exists, err := bucket.IsAccessible(ctx); !exists {
		_ = bucket.Close()
		if err != nil { // the message of err can contain a shared access signature
			return nil, fmt.Errorf("the container cannot be read (%v); check the account and its credentials",
				gcerrors.Code(err))
		}
		return nil, errors.New("the container does not exist")
	}
	return bucket, nil
}

// buildPayload returns the flat JSON object for the stored file and the webhook.
func (p ProcessedEvent) buildPayload() any {
	return struct {
		Event
		Impact
	}{p.Event, p.Impact}
}

type archive struct{ bucket *blob.Bucket }

// storeEvent is idempotent: a retry writes the same bytes under the same name.
func (a archive) storeEvent(ctx context.Context, p ProcessedEvent) (name string, err error) {
	data, err := json.MarshalIndent(p.buildPayload(), "", "  ")
	if err != nil {
		return "", err
	}
	name = fmt.Sprintf("neo/processed/%s/%d/%s.json", p.Event.Date.Format("20060102"), p.Impact.Torino, p.Event.ID)
	return name, syncblob.WriteAll(ctx, a.bucket, name, data, &blob.WriterOptions{ContentType: "application/json"})
}

func logNotification(_ context.Context, p ProcessedEvent) (perdure.None, error) {
	slog.Warn("notification: a dangerous object is approaching",
		"id", p.Event.ID, "date", p.Event.Date, "torino", p.Impact.Torino)
	return perdure.None{}, nil
}

type webhook struct{ url *url.URL }

// sendNotification can run twice, so it sends an Idempotency-Key by which the receiver can deduplicate.
func (w webhook) sendNotification(ctx context.Context, p ProcessedEvent) (perdure.None, error) {
	_, err := postJSON(ctx, w.url, http.Header{"Idempotency-Key": {p.Event.ID}}, p.buildPayload())
	return perdure.None{}, err
}
