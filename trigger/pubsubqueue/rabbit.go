package pubsubqueue

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"path"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/rabbitpubsub"
)

const rabbitDialTimeout = 10 * time.Second

// newRabbitConnector uses one connection per session, because the broker redelivers prefetched messages only when
// their connection closes.
func newRabbitConnector(u *url.URL) (func(context.Context) (*session, error), error) {
	server := os.Getenv("RABBIT_SERVER_URL")
	if _, err := amqp.ParseURI(server); err != nil { // its text could hold the password
		return nil, errors.New("RABBIT_SERVER_URL must be like amqp://user:password@host:5672/")
	}
	if u.RawQuery != "" {
		return nil, errors.New("a rabbit:// URL takes only the queue's name")
	}
	return func(ctx context.Context) (*session, error) {
		connection, err := amqp.DialConfig(server, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: rabbitDialTimeout}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return conn, conn.SetDeadline(time.Now().Add(rabbitDialTimeout)) // the client clears the deadline after the handshake
		}})
		if err != nil {
			// A wrong password is not reported as ErrDenied: the client returns the same error if the broker
			// crashes during the handshake.
			return nil, err
		}
		subscription := rabbitpubsub.OpenSubscription(connection, path.Join(u.Host, u.Path), &rabbitpubsub.SubscriptionOptions{PrefetchCount: new(prefetchCount)})
		disconnect := func(context.Context) { _ = connection.CloseDeadline(time.Now().Add(closeTimeout)) }
		return &session{Subscription: subscription, unpack: unpackRabbit, disconnect: disconnect}, nil
	}, nil
}

// unpackRabbit acknowledges on the channel of the delivery. The driver would use its current channel, where the
// same delivery tag identifies another message.
func unpackRabbit(m *pubsub.Message) (string, func(context.Context, bool) error) {
	var delivery amqp.Delivery
	m.As(&delivery)
	return cmp.Or(delivery.MessageId, m.Metadata[idHeader]), func(_ context.Context, ack bool) error {
		if ack {
			return delivery.Ack(false)
		}
		return delivery.Reject(true)
	}
}
