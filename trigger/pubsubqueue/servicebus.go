package pubsubqueue

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/azuresb"
	"gocloud.dev/pubsub/batcher"
)

// newServiceBusConnector creates the receiver itself, because the driver's URLs cannot name a queue, and the
// driver never closes its clients.
func newServiceBusConnector(u *url.URL) (func(context.Context) (*session, error), error) {
	query := u.Query()
	entity, subscription := path.Join(u.Host, u.Path), query.Get("subscription")
	if query.Del("subscription"); len(query) > 0 {
		return nil, errors.New("an azuresb:// URL takes no parameter but subscription")
	}
	unused, err := newServiceBusClient() // checks the variables, without connecting
	if err != nil {
		return nil, err
	}
	_ = unused.Close(context.Background())

	return func(ctx context.Context) (*session, error) {
		client, err := newServiceBusClient()
		if err != nil {
			return nil, err
		}
		s := &session{disconnect: func(ctx context.Context) { _ = client.Close(ctx) }}
		if err := s.subscribe(ctx, client, entity, subscription); err != nil {
			s.disconnect(ctx)
			if failure, ok := errors.AsType[*azservicebus.Error](err); ok && failure.Code == azservicebus.CodeUnauthorizedAccess {
				return nil, wrapDenied(err)
			}
			return nil, err
		}
		return s, nil
	}, nil
}

func newServiceBusClient() (*azservicebus.Client, error) {
	if text := os.Getenv("SERVICEBUS_CONNECTION_STRING"); text != "" {
		client, err := azuresb.NewClientFromConnectionString(text, nil)
		if err != nil { // its text could hold the key
			return nil, errors.New("SERVICEBUS_CONNECTION_STRING must be like Endpoint=sb://HOST/;SharedAccessKeyName=NAME;SharedAccessKey=KEY")
		}
		return client, nil
	}
	if host := os.Getenv("AZURE_SERVICEBUS_HOSTNAME"); host != "" {
		return azuresb.NewClientFromServiceBusHostname(host, nil)
	}
	return nil, errors.New("an azuresb:// URL needs SERVICEBUS_CONNECTION_STRING or AZURE_SERVICEBUS_HOSTNAME")
}

func (s *session) subscribe(ctx context.Context, client *azservicebus.Client, entity, subscription string) (err error) {
	var receiver *azservicebus.Receiver // in peek-lock mode, which is the default
	if subscription == "" {
		receiver, err = client.NewReceiverForQueue(entity, nil)
	} else {
		receiver, err = client.NewReceiverForSubscription(entity, subscription, nil)
	}
	if err != nil {
		return err
	}
	// The driver retries most errors silently, so a wrong key or name would look like an empty queue.
	if _, err := receiver.PeekMessages(ctx, 1, nil); err != nil {
		return err
	}
	s.unpack = func(m *pubsub.Message) (string, func(context.Context, bool) error) {
		var received *azservicebus.ReceivedMessage
		m.As(&received)
		// The driver would also retry indefinitely to acknowledge a message whose lock has expired.
		return received.MessageID, func(ctx context.Context, ack bool) error {
			if ack {
				return receiver.CompleteMessage(ctx, received, nil)
			}
			return receiver.AbandonMessage(ctx, received, nil)
		}
	}
	// A receiver rejects concurrent calls of ReceiveMessages.
	oneAtATime := batcher.Options{MaxHandlers: 1, MaxBatchSize: prefetchCount / 2}
	s.Subscription, err = azuresb.OpenSubscription(ctx, client, receiver, &azuresb.SubscriptionOptions{ReceiveBatcherOptions: oneAtATime})
	return err
}
