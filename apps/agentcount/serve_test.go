package main

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/apps/agentcount/fakeapi"
	"github.com/perdure-dev/perdure/internal/testutil/brokertest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const beginMessage = `{"ProcessId":"p","MessageType":"BeginProcess","ObjectNumber":"1"}`

func (fixture *cliFixture) startServer(args ...string) (server *testbed.Process, url string) {
	server = testbed.Start(fixture, fixture.newCommand(append(args, "--http", "127.0.0.1:0")...))
	return server, "http://" + server.WaitForOutput(`msg=serving http=(\S+)\n`)[0]
}

func (fixture *cliFixture) sendRequest(method, url, body string) (status int, responseBody string) {
	fixture.Helper()
	request, err := http.NewRequestWithContext(fixture.Context(), method, url, strings.NewReader(body))
	testbed.Must(fixture, err)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(fixture, err)
	defer response.Body.Close()
	var text strings.Builder
	_, err = io.Copy(&text, response.Body)
	testbed.Must(fixture, err)
	return response.StatusCode, text.String()
}

// waitForResponse polls url until the response body contains text, and returns that body.
func (fixture *cliFixture) waitForResponse(url, text string) (responseBody string) {
	fixture.Helper()
	testbed.WaitUntil(fixture, url+" returns "+text, func() bool {
		_, responseBody = fixture.sendRequest("GET", url, "")
		return strings.Contains(responseBody, text)
	})
	return responseBody
}

const doneStatusJSON = `"Status":"done","NormalProgress"`

func TestServeAuthenticatesMessagesAndPersistsResult(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{Listings: 300, Agents: 20}, nil)
	testbed.AssertFails(t, fixture.newCommand("serve", "--http", "0.0.0.0:0"), "--function-key")
	server, url := fixture.startServer("serve", "--function-key", "sesame")

	statusWithoutKey, _ := fixture.sendRequest("POST", url+"/api/messages", beginMessage)
	statusWithKey, _ := fixture.sendRequest("POST", url+"/api/messages?code=sesame", beginMessage)

	if statusWithoutKey != 401 || statusWithKey != 202 {
		t.Fatalf("got %d without the key, and %d with it", statusWithoutKey, statusWithKey)
	}
	server.Stop()
	_, url = fixture.startServer("serve")
	fixture.assertExactReport(fixture.waitForResponse(url+"/api/processes/p", doneStatusJSON))
}

func TestServeConsumesQueueAndDeadLettersRejectedMessages(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{Listings: 300, Agents: 20}, nil)
	storage := brokertest.StartAzurite(t)
	fixture.saveSettings(fakeapi.Key, storage.ConnectionString)
	storage.Send(queueName, base64.StdEncoding.EncodeToString([]byte(beginMessage)), beginMessage,
		`{"ProcessId":"early","MessageType":"SaveDetails","ObjectNumber":1}`)

	_, url := fixture.startServer("serve")

	fixture.waitForResponse(url+"/api/processes/p", doneStatusJSON)
	storage.Send(queueName, `{"ProcessId":"p","MessageType":"SaveDetails","ObjectNumber":2}`)
	testbed.WaitUntil(t, "the queue is empty", func() bool { return storage.Count(queueName) == 0 })
	testbed.WaitUntil(t, "page 2 of both searches has been read again",
		func() bool { return fixture.api.GetRequestCount() == 12+3+2 })
	fixture.assertExactReport(fixture.waitForResponse(url+"/api/processes/p", doneStatusJSON))
	fixture.waitForResponse(url+"/api/dead-letters", "does not exist")
	fixture.sendRequest("POST", url+"/api/messages", strings.Replace(beginMessage, `"p"`, `"early"`, 1))
	_, responseBody := fixture.sendRequest("POST", url+"/api/dead-letters", "")
	testbed.AssertContains(t, responseBody, `"sent":1`)
}

func TestDemoPageShowsDemoNotice(t *testing.T) {
	fixture := newCLIFixture(t, &fakeapi.API{Listings: 100, Agents: 180}, nil)
	server, url := fixture.startServer("demo", "--page", "--listings", "100")
	fixture.waitForResponse(url, "This is a demo")
	fixture.assertExactReport(fixture.waitForResponse(url+"/api/processes/demo", doneStatusJSON))
	server.Stop()
}
