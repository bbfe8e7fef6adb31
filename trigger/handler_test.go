package trigger_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
)

func (s *fixture) handle(h trigger.Handler, messageID, body string) string {
	s.t.Helper()
	id, err := h(s.t.Context(), trigger.Message{ID: messageID, Body: []byte(body)})
	testbed.Must(s.t, err)
	return id
}

func TestStartDeduplicatesUntilPurge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFixture(t)
		start := trigger.Start(s.client, ship, nil)
		id := s.handle(start, "m1", formatOrder("a"))
		s.handle(start, "m1", formatOrder("a"))
		s.assertShipped("a")

		time.Sleep(30 * 24 * time.Hour) // far past the dedup window
		s.handle(start, "m1", formatOrder("a"))
		s.assertShipped("a")

		_, err := s.client.Purge(t.Context(), id)
		testbed.Must(t, err)
		s.handle(start, "m1", formatOrder("a"))
		s.assertShipped("a", "a")
	})
}

func TestStartRejectsIDOfOtherOrchestration(t *testing.T) {
	s, bill := newFixture(t), perdure.NewOrchestration[order, perdure.None]("bill")
	s.handle(trigger.Start(s.client, ship, getOrderNumber), "m1", formatOrder("a"))

	_, err := trigger.Start(s.client, bill, getOrderNumber)(t.Context(), trigger.Message{ID: "m1", Body: []byte(formatOrder("a"))})

	if assertErrorContains(t, err, `a run of "ship"`); !errors.Is(err, perdure.ErrInvalid) {
		t.Errorf("it was not rejected for good: %v", err)
	}
}

func TestUntypedMessagePreservesLargeInteger(t *testing.T) {
	const body = `{"n":9007199254740993}`
	s, untyped := newFixture(t), perdure.NewOrchestration[map[string]any, perdure.None]("untyped")
	run, _, err := s.client.Instance(t.Context(), s.handle(trigger.Start(s.client, untyped, nil), "m1", body))
	if err != nil || string(run.Input) != body {
		t.Errorf("the input is %s (%v)", run.Input, err)
	}
}

func TestSignalDeduplicatesRedelivery(t *testing.T) {
	s := newFixture(t)
	signal := trigger.Signal(s.client, record, func(order) string { return ledger.Key() })
	for _, messageID := range []string{"m1", "m1", "m2"} {
		s.handle(signal, messageID, formatOrder("a"))
	}
	s.assertShipped("a", "a")
}

func TestJSONDecodesByteOrderMark(t *testing.T) {
	s := newFixture(t)
	start := trigger.Start(s.client, ship, getOrderNumber)
	s.handle(start, "", "\ufeff"+formatOrder("a")+"\r\n")
	s.handle(start, "", "\xff\xfe"+strings.Join(strings.Split(formatOrder("b"), ""), "\x00")+"\x00")
	s.assertShipped("a", "b")
}

func TestJSONRejectsMalformedMessage(t *testing.T) {
	s := newFixture(t)
	for body, reason := range map[string]string{
		"":                                     "empty",
		"null":                                 "empty",
		"<order/>":                             "not the expected JSON",
		`{"number":7}`:                         "number",
		"{}":                                   "number is missing",
		formatOrder("caf\xe9"):                 "not UTF-8",
		"\ufeff" + formatOrder("caf\xe9"):      "not UTF-8",
		formatOrder(`\ud800`):                  "surrogate",
		"\xff\xfe\"\x00\x00\xd8\"\x00":         "invalid UTF-16",
		formatOrder("a") + "}":                 "not the expected JSON",
		formatOrder("@a@b"):                    "starts with @",
		formatOrder(strings.Repeat("x", 1000)): "limit",
	} {
		_, err := trigger.Start(s.client, ship, getOrderNumber)(t.Context(), trigger.Message{Body: []byte(body)})
		if assertErrorContains(t, err, reason); !errors.Is(err, perdure.ErrInvalid) {
			t.Errorf("%.20q was not rejected for good: %v", body, err)
		}
	}
	_, err := trigger.Start(s.client, ship, nil)(t.Context(), trigger.Message{Body: []byte(formatOrder("a"))})
	assertErrorContains(t, err, "has no id")
	s.assertShipped()
}

func assertPost(t *testing.T, h http.Handler, key, body string, status int, part string) {
	t.Helper()
	request, response := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Idempotency-Key", key)
	if h.ServeHTTP(response, request); response.Code != status || !strings.Contains(response.Body.String(), part) {
		t.Errorf("actual %d %s, expected %d with %s", response.Code, response.Body, status, part)
	}
}

func TestHTTPDeduplicatesByIdempotencyKey(t *testing.T) {
	s := newFixture(t)
	h, err := trigger.HTTP("orders", trigger.Start(s.client, ship, nil))
	testbed.Must(t, err)
	for range 2 {
		assertPost(t, h, "", formatOrder("a"), 202, `{"id":"ship:`)
		assertPost(t, h, "k", formatOrder("b"), 202, `{"id":"ship:k"}`)
	}
	s.assertShipped("a", "a", "b")
}

func TestHTTPReportsFailureCause(t *testing.T) {
	s := newFixture(t)
	h, err := trigger.HTTP("orders", trigger.Start(s.client, ship, nil), trigger.Logger(testbed.NewLogger(t)))
	testbed.Must(t, err)
	assertPost(t, h, "", "{}", 400, "number is missing")
	assertPost(t, h, "", strings.Repeat(" ", 4<<20+1), 413, "4 MiB")
	testbed.Must(t, s.client.Close())
	assertPost(t, h, "", formatOrder("a"), 503, "send it again")
}

func TestHTTPRetryWithReturnedKeyAppliesOnce(t *testing.T) {
	s := newFixture(t)
	h, err := trigger.HTTP("orders", func(ctx context.Context, m trigger.Message) (string, error) {
		_, err := trigger.Start(s.client, ship, nil)(ctx, m)
		return "", errors.Join(err, errors.New("the reply was lost"))
	}, trigger.Logger(testbed.NewLogger(t)))
	testbed.Must(t, err)
	first := httptest.NewRecorder()
	h.ServeHTTP(first, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(formatOrder("a"))))

	assertPost(t, h, first.Header().Get("Idempotency-Key"), formatOrder("a"), 503, "Idempotency-Key")

	s.assertShipped("a")
}

func TestEitherSettingDisablesTrigger(t *testing.T) {
	h, err := trigger.HTTP("orders", trigger.Start(newFixture(t).client, ship, nil), trigger.Settings(func(name string) string {
		return strconv.FormatBool(strings.HasPrefix(name, "AzureWebJobs"))
	}))
	testbed.Must(t, err)
	assertPost(t, h, "", formatOrder("a"), 503, "disabled")
}

func TestSettingDisablesTrigger(t *testing.T) {
	s := newFixture(t)
	start := trigger.Start(s.client, ship, nil)
	for _, name := range []string{"PERDURE_TRIGGER_NEW_ORDERS_DISABLED", "AzureWebJobs.new-orders.Disabled"} {
		h, err := trigger.HTTP("new-orders", start, withSetting(name, "True"))
		testbed.Must(t, err)
		assertPost(t, h, "", formatOrder("a"), 503, "disabled")
		testbed.Must(t, trigger.Consume(t.Context(), "new-orders", nil, start, withSetting(name, "1")))
		assertErrorContains(t, trigger.Consume(t.Context(), "new-orders", nil, start, withSetting(name, "maybe")), name+` is "maybe"`)
	}
	s.assertShipped()
}

func TestPackageImportsNoCloudClient(t *testing.T) {
	linked := testbed.Output(t, exec.Command("go", "list", "-deps", "."))
	if found := regexp.MustCompile(`(?im)^.*(azure|gocloud|amqp|pebble).*$`).FindAllString(linked, -1); found != nil {
		t.Errorf("it links %q", found)
	}
}

func TestJSONDecodesNumbersLikeSDK(t *testing.T) {
	var actual []any
	handler := trigger.JSON(func(_ context.Context, _ trigger.Message, numbers []any) (string, error) {
		actual = numbers
		return "", nil
	})
	_, err := handler(t.Context(), trigger.Message{Body: []byte("[1.5, 9007199254740993]")})
	if expected := []any{1.5, json.Number("9007199254740993")}; err != nil || !slices.Equal(actual, expected) {
		t.Errorf("actual %#v, %v; expected %#v", actual, err, expected)
	}
}

func TestHTTPDoesNotAdviseRetryOfFinalErrors(t *testing.T) {
	for handlerErr, status := range map[error]int{perdure.ErrWrongStatus: 409, perdure.ErrPurged: 410, perdure.ErrOutcomeUnknown: 500} {
		handler := func(context.Context, trigger.Message) (string, error) { return "", handlerErr }
		h, err := trigger.HTTP("orders", handler, trigger.Logger(testbed.NewLogger(t)))
		testbed.Must(t, err)
		assertPost(t, h, "k", "{}", status, `"error"`)
	}
}
