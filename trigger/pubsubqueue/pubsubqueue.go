// Package pubsubqueue is the [trigger.Queue] for the brokers of gocloud.dev/pubsub, chosen by URL:
//
//	rabbit://QUEUE                       with RABBIT_SERVER_URL
//	azuresb://QUEUE                      with SERVICEBUS_CONNECTION_STRING or AZURE_SERVICEBUS_HOSTNAME
//	azuresb://TOPIC?subscription=NAME    likewise
//
// Any other scheme works once the program imports its gocloud.dev driver.
package pubsubqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"gocloud.dev/pubsub"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/trigger"
)

const (
	// prefetchCount bounds the messages that are taken from a broker before they can be handled.
	prefetchCount = 64
	closeTimeout  = 5 * time.Second
)

// Queue is a subscription. Its dead letters are in a bucket, which works alike for every broker.
type Queue struct {
	connect     func(context.Context) (*session, error)
	current     *session
	deadLetters *blob.Bucket
	keyPrefix   string // the key prefix of this subscription's dead letters
}

// session is one connection to a broker. Its subscription is unusable after an error.
type session struct {
	*pubsub.Subscription
	// unpack returns the id of a message, and the function that acknowledges it (ack is true) or requeues it.
	unpack     func(*pubsub.Message) (id string, acknowledge func(ctx context.Context, ack bool) error)
	disconnect func(context.Context)
}

// Open checks a subscription's URL and its variables, and does not connect yet. The subscription must exist by
// the time that messages are expected. Replicas should share the bucket of dead letters, which the caller closes.
func Open(subscriptionURL string, deadLetters *blob.Bucket) (*Queue, error) {
	u, err := url.Parse(subscriptionURL)
	if err != nil || u.User != nil || u.Host+u.Path == "" {
		return nil, errors.New("a queue's URL must be like rabbit://orders, with the broker and its password in a variable")
	}
	if deadLetters == nil {
		return nil, errors.New("a queue needs a bucket for its dead letters")
	}
	q := &Queue{deadLetters: deadLetters, keyPrefix: getDeadLetterPrefix(u)}
	switch u.Scheme {
	case "rabbit":
		q.connect, err = newRabbitConnector(u)
	case "azuresb":
		q.connect, err = newServiceBusConnector(u)
	default:
		q.connect, err = newGenericConnector(u)
	}
	if err != nil {
		return nil, err
	}
	return q, nil
}

// Receive waits for the next message. It connects on the first call and after an error.
func (q *Queue) Receive(ctx context.Context) (d trigger.Delivery, err error) {
	if q.current == nil {
		if q.current, err = q.connect(ctx); err != nil {
			return d, err
		}
	}
	m, err := q.current.Receive(ctx)
	if err != nil {
		if ctx.Err() == nil { // during shutdown, in-flight messages still need the connection
			_ = q.Close() // it would repeat err
		}
		if gcerrors.Code(err) == gcerrors.PermissionDenied {
			err = wrapDenied(err)
		}
		return d, err
	}
	// gocloud.dev would log each message that is acknowledged outside its API, or left unacknowledged at shutdown.
	runtime.SetFinalizer(m, nil)

	id, acknowledge := q.current.unpack(m)
	d.Message = trigger.Message{ID: id, Body: m.Body}
	d.Ack = func(ctx context.Context) error { return acknowledge(ctx, true) }
	d.DeadLetter = func(ctx context.Context, reason string) error {
		err := q.writeDeadLetter(ctx, trigger.DeadLetter{Message: d.Message, Reason: reason})
		if err != nil {
			time.Sleep(time.Second) // a requeued message is redelivered immediately
		}
		return errors.Join(err, acknowledge(ctx, err == nil))
	}
	return d, nil
}

// Close disconnects. Call it once [trigger.Consume] has returned.
func (q *Queue) Close() error {
	s := q.current
	if q.current = nil; s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	defer s.disconnect(ctx)
	return s.Shutdown(ctx)
}

func wrapDenied(err error) error { return fmt.Errorf("%w: %w", perdure.ErrDenied, err) }

func newGenericConnector(u *url.URL) (func(context.Context) (*session, error), error) {
	if !pubsub.DefaultURLMux().ValidSubscriptionScheme(u.Scheme) {
		return nil, fmt.Errorf("this program has no queue driver for %q; it has %v", u.Scheme, pubsub.DefaultURLMux().SubscriptionSchemes())
	}
	unpack := func(m *pubsub.Message) (string, func(context.Context, bool) error) {
		id := m.Metadata[idHeader]
		// Of the other drivers, some put a counter here that starts over with each connection.
		if u.Scheme == "awssqs" || u.Scheme == "gcppubsub" {
			id = cmp.Or(id, m.LoggableID)
		}
		return id, func(_ context.Context, ack bool) error {
			if ack {
				m.Ack()
			} else if m.Nackable() {
				m.Nack()
			}
			return nil
		}
	}
	return func(ctx context.Context) (*session, error) {
		subscription, err := pubsub.OpenSubscription(ctx, u.String())
		if err != nil {
			return nil, err
		}
		return &session{Subscription: subscription, unpack: unpack, disconnect: func(context.Context) {}}, nil
	}, nil
}

// idHeader carries the message id of a sender that cannot set the broker's own id field.
const idHeader = "message-id"
