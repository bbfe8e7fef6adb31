package trigger_test

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/brokertest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
	"github.com/perdure-dev/perdure/trigger/azurequeue"
)

func TestOnAzurite(t *testing.T) {
	t.Parallel()
	azurite := brokertest.StartAzurite(t)
	open := func(t *testing.T, name string) trigger.Queue {
		queue, err := azurequeue.Open(azurite.ConnectionString, name)
		testbed.Must(t, err)
		return queue
	}
	waitUntilEmpty := func(t *testing.T, name string) {
		testbed.WaitUntil(t, name+" is empty", func() bool { return azurite.Count(name) == 0 })
	}

	t.Run("plain and base64 messages start their runs", func(t *testing.T) {
		s := newFixture(t)
		azurite.Send("both", formatOrder("plain <&>"), base64.StdEncoding.EncodeToString([]byte("\ufeff"+formatOrder("coded"))))
		s.consume(open(t, "both"), trigger.Start(s.client, ship, nil))
		waitUntilEmpty(t, "both")
		s.assertShipped("plain <&>", "coded")
	})

	t.Run("a message stays until its handler has succeeded", func(t *testing.T) {
		s := newFixture(t)
		azurite.Send("held", formatOrder("a"))
		stop := s.consume(open(t, "held"), s.newBlockingHandler())
		s.waitForShipped("a")
		if stop(); azurite.Count("held") != 1 {
			t.Error("the message is gone")
		}
	})

	t.Run("dead letters can be sent again", func(t *testing.T) {
		assertDeadLettersCanBeResent(t, open(t, "letters"), func(_, body string) { azurite.Send("letters", body) })
		waitUntilEmpty(t, "letters")
	})

	t.Run("dead letters are kept whole, however many and however large", func(t *testing.T) {
		s, queue, largest := newFixture(t), open(t, "many"), strings.Repeat("?", 64<<10)
		azurite.Send("many", largest)
		for i := range 33 {
			azurite.Send("many", "bad "+strconv.Itoa(i))
		}
		s.consume(queue, trigger.Start(s.client, ship, nil))
		waitUntilEmpty(t, "many")
		bodies := map[string]bool{}
		for _, letter := range listDeadLetters(t, queue) {
			bodies[string(letter.Body)] = true
		}
		if len(bodies) != 34 || !bodies[largest] {
			t.Errorf("actual %d letters; the largest is among them: %v", len(bodies), bodies[largest])
		}
	})

	t.Run("a bare dead letter is not mistaken for a wrapped one", func(t *testing.T) {
		const body = `{"messageId":"7","messageText":"hello","to":"Ada"}`
		azurite.Send("chat-poison", body)
		if letters := listDeadLetters(t, open(t, "chat")); len(letters) != 1 || string(letters[0].Body) != body {
			t.Errorf("actual %q", letters)
		}
	})

	t.Run("a wrong key ends the trigger", func(t *testing.T) {
		queue, err := azurequeue.Open(regexp.MustCompile(`AccountKey=[^;]+`).ReplaceAllString(azurite.ConnectionString, "AccountKey=d3Jvbmc="), "orders")
		testbed.Must(t, err)
		if err := trigger.Consume(t.Context(), "orders", queue, nil); !errors.Is(err, perdure.ErrDenied) {
			t.Errorf("actual %v", err)
		}
	})

	t.Run("an outage is ridden out, and a signature stays out of errors", func(t *testing.T) {
		s := newFixture(t)
		s.consume(open(t, "outage"), trigger.Start(s.client, ship, nil))
		azurite.Kill()
		s.waitForLog("receive failed")

		signed, err := azurequeue.Open(strings.Replace(azurite.ConnectionString, "AccountKey=", "SharedAccessSignature=sig=secret;Unused=", 1), "outage")
		testbed.Must(t, err)
		if _, err := signed.Receive(t.Context()); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("actual %v", err)
		}

		azurite.Restart()
		azurite.Send("outage", formatOrder("after"))
		s.waitForShipped("after")
	})
}

func TestAzureQueueOpenValidatesArguments(t *testing.T) {
	_, err := azurequeue.Open("UseDevelopmentStorage=true;", "orders")
	testbed.Must(t, err)
	_, err = azurequeue.Open("UseDevelopmentStorage=true", "Orders")
	assertErrorContains(t, err, "lower-case")
	_, err = azurequeue.Open("AccountName=fixture", "orders")
	assertErrorContains(t, err, "AccountKey")
	_, err = azurequeue.Open("QueueEndpoint=nowhere;SharedAccessSignature=sig=x", "orders")
	assertErrorContains(t, err, "not an http")
}
