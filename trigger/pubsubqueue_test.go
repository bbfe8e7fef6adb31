package trigger_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"gocloud.dev/blob/memblob"
	"gocloud.dev/pubsub"
	_ "gocloud.dev/pubsub/mempubsub"

	"github.com/perdure-dev/perdure/internal/testutil/brokertest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
	"github.com/perdure-dev/perdure/trigger/pubsubqueue"
)

func openSubscription(t *testing.T, url string) trigger.Queue {
	queue, err := pubsubqueue.Open(url, memblob.OpenBucket(nil))
	testbed.Must(t, err)
	return queue
}

func TestOnRabbitMQ(t *testing.T) {
	rabbit := brokertest.StartRabbit(t)
	t.Setenv("RABBIT_SERVER_URL", rabbit.URL)
	expectedRemaining := func(t *testing.T, queue string, expected int) {
		t.Helper()
		testbed.WaitUntil(t, queue+" has no consumer, and "+strconv.Itoa(expected)+" messages", func() bool {
			messages, consumers := rabbit.Ready(queue)
			return consumers == 0 && messages == expected
		})
	}

	t.Run("a backlog larger than the prefetch is worked off", func(t *testing.T) {
		s := newFixture(t)
		var numbers []string
		for i := range 70 {
			numbers = append(numbers, strconv.Itoa(i))
			rabbit.Send("backlog", "", formatOrder(numbers[i]))
		}
		s.consume(openSubscription(t, "rabbit://backlog"), trigger.Start(s.client, ship, getOrderNumber))
		for _, number := range numbers { // the last come only once the first are acknowledged
			s.waitForShipped(number)
		}
		s.assertShipped(numbers...)
	})

	t.Run("dead letters can be sent again", func(t *testing.T) {
		assertDeadLettersCanBeResent(t, openSubscription(t, "rabbit://letters"), func(id, body string) { rabbit.Send("letters", id, body) })
	})

	t.Run("a message stays in the queue if its dead letter cannot be stored", func(t *testing.T) {
		s, broken := newFixture(t), memblob.OpenBucket(nil)
		testbed.Must(t, broken.Close())
		queue, err := pubsubqueue.Open("rabbit://nowhere", broken)
		testbed.Must(t, err)
		rabbit.Send("nowhere", "m1", "not JSON")
		stop := s.consume(queue, trigger.Start(s.client, ship, nil))
		s.waitForLog("will be redelivered")
		stop()
		expectedRemaining(t, "nowhere", 1)
	})

	t.Run("an outage is ridden out, and the redelivery after it starts nothing", func(t *testing.T) {
		s := newFixture(t)
		rabbit.Send("outage", "m1", formatOrder("before"))
		stop := s.consume(openSubscription(t, "rabbit://outage"), s.newBlockingHandler())
		s.waitForShipped("before")
		stop()
		expectedRemaining(t, "outage", 1)

		rabbit.Send("live", "m2", formatOrder("live"))
		s.consume(openSubscription(t, "rabbit://live"), trigger.Start(s.client, ship, nil))
		s.waitForShipped("live")
		rabbit.Kill()
		s.waitForLog("receive failed")
		rabbit.Restart()
		rabbit.Send("live", "m3", formatOrder("after"))
		s.waitForShipped("after")

		rabbit.Send("outage", "m1", formatOrder("a copy"))
		rabbit.Send("outage", "m4", formatOrder("last"))
		stop = s.consume(openSubscription(t, "rabbit://outage"), trigger.Start(s.client, ship, nil), trigger.Parallel(1))
		s.waitForShipped("last")
		stop()
		s.assertShipped("before", "live", "after", "last")
	})
}

func TestGenericPubSubDriver(t *testing.T) {
	url := "mem://" + uuid.NewString()
	topic, err := pubsub.OpenTopic(t.Context(), url)
	testbed.Must(t, err)
	s := newFixture(t)
	s.consume(openSubscription(t, url), trigger.Start(s.client, ship, nil))

	// This driver drops what is sent before the trigger has subscribed, and the repeats start nothing.
	testbed.WaitUntil(t, "the message has started its run", func() bool {
		testbed.Must(t, topic.Send(t.Context(), &pubsub.Message{Body: []byte(formatOrder("a")), Metadata: map[string]string{"message-id": "m1"}}))
		_, found, err := s.client.Instance(t.Context(), "ship:m1")
		return found && err == nil
	})
	s.assertShipped("a")
}

func TestPubSubOpenValidatesArguments(t *testing.T) {
	t.Setenv("RABBIT_SERVER_URL", "http://user:secret@localhost")
	t.Setenv("SERVICEBUS_CONNECTION_STRING", "secret")
	for url, reason := range map[string]string{
		"orders":                         "no queue driver",
		"kafka://orders":                 `no queue driver for "kafka"`,
		"amqp://user:secret@localhost/x": "like rabbit://orders",
		"rabbit://orders":                "RABBIT_SERVER_URL must be",
		"azuresb://neo?subscription=s":   "SERVICEBUS_CONNECTION_STRING must be",
		"azuresb://neo?colour=red":       "no parameter but subscription",
	} {
		_, err := pubsubqueue.Open(url, memblob.OpenBucket(nil))
		if assertErrorContains(t, err, reason); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: the error shows the secret: %v", url, err)
		}
	}
	t.Setenv("SERVICEBUS_CONNECTION_STRING", "Endpoint=sb://localhost/;SharedAccessKeyName=listen;SharedAccessKey=secret")
	openSubscription(t, "azuresb://neo?subscription=s")
}
