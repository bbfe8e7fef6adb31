package trigger_test

import (
	"context"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/mempubsub"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
	"github.com/perdure-dev/perdure/trigger/pubsubqueue"
)

// subscriptionRegistry opens the subscriptions of createDeadLetters, which exist before any message is sent.
type subscriptionRegistry struct{ sync.Map }

func (r *subscriptionRegistry) OpenSubscriptionURL(_ context.Context, u *url.URL) (*pubsub.Subscription, error) {
	subscription, _ := r.Load(u.Host)
	return subscription.(*pubsub.Subscription), nil
}

var subscriptions subscriptionRegistry

func init() { pubsub.DefaultURLMux().RegisterSubscription("ready", &subscriptions) }

// createDeadLetters makes a dead letter of one body under each message id.
func createDeadLetters(t *testing.T, body string, ids ...string) (queue trigger.Queue, bucket *blob.Bucket, directory string) {
	name, topic, bucket := uuid.NewString(), mempubsub.NewTopic(), memblob.OpenBucket(nil)
	subscriptions.Store(name, mempubsub.NewSubscription(topic, time.Hour))
	queue, err := pubsubqueue.Open("ready://"+name, bucket)
	testbed.Must(t, err)
	t.Cleanup(func() { _ = queue.Close(); _ = topic.Shutdown(context.Background()) })
	for _, id := range ids {
		testbed.Must(t, topic.Send(t.Context(), &pubsub.Message{Body: []byte(body), Metadata: map[string]string{"message-id": id}}))
		delivery, err := queue.Receive(t.Context())
		testbed.Must(t, err)
		testbed.Must(t, delivery.DeadLetter(t.Context(), "a reason"))
	}
	return queue, bucket, "dead-letters/ready/" + name + "/"
}

func TestDeadLettersAreDeduplicatedByMessageID(t *testing.T) {
	queue, _, _ := createDeadLetters(t, formatOrder("a"), "m1", "m1", "", "")
	if letters := listDeadLetters(t, queue); len(letters) != 3 {
		t.Errorf("actual %q, expected one letter for m1 and two without an id", letters)
	}
}

func TestCorruptDeadLetterDoesNotBlockOthers(t *testing.T) {
	s := newFixture(t)
	queue, bucket, directory := createDeadLetters(t, formatOrder("a"), "m1")
	testbed.Must(t, bucket.WriteAll(t.Context(), directory+"0.json", []byte(`{"body": "{"number": "b"}"}`), nil))

	h := trigger.DeadLettersHTTP(queue, trigger.Start(s.client, ship, nil))
	assertPost(t, h, "", "", 503, `"sent":1`)
	assertPost(t, h, "", "", 503, "0.json")

	s.assertShipped("a")
}
