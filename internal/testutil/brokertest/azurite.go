// Package brokertest starts real message brokers on loopback for the project's tests. A test is skipped where
// its broker is not installed; scripts/test installs them.
package brokertest

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// azuriteScript is the entry point of the queue service, relative to the module root.
const azuriteScript = "internal/testutil/brokertest/azurite/node_modules/azurite/dist/src/queue/main.js"

var accountKey = base64.StdEncoding.EncodeToString([]byte("a key for tests"))

// Azurite is the queue service of the Azure Storage emulator. It keeps its messages in memory.
type Azurite struct {
	*testbed.Process
	// ConnectionString stays the same after a restart.
	ConnectionString string

	t    testing.TB
	port string
}

// StartAzurite returns once the emulator is ready. It ends with the test.
func StartAzurite(t testing.TB) *Azurite {
	t.Helper()
	a := &Azurite{t: t, port: findFreePorts(t, 1)[0]}
	a.launch()
	a.ConnectionString = fmt.Sprintf(
		"AccountName=tests;AccountKey=%s;QueueEndpoint=http://127.0.0.1:%s/tests",
		accountKey,
		a.port,
	)
	return a
}

// Restart kills the emulator if it is running, and starts an empty one on the same port.
func (a *Azurite) Restart() {
	a.t.Helper()
	a.Kill()
	a.launch()
}

func (a *Azurite) launch() {
	a.t.Helper()
	script := filepath.Join(findModuleRoot(a.t), azuriteScript)
	if _, err := os.Stat(script); err != nil {
		a.t.Skip("Azurite is not installed; scripts/test installs it")
	}
	if _, err := exec.LookPath("node"); err != nil {
		a.t.Skip("Node is not installed; scripts/test installs it")
	}
	cmd := exec.Command("node", script, "--queueHost", "127.0.0.1", "--queuePort", a.port,
		"--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent")
	cmd.Dir = a.t.TempDir()
	cmd.Env = append(os.Environ(), "AZURITE_ACCOUNTS=tests:"+accountKey)
	a.Process = startProcess(a.t, cmd, "successfully listens")
}

// Send enqueues one message for each of texts, without encoding. It creates queue if it does not exist.
func (a *Azurite) Send(queue string, texts ...string) {
	a.t.Helper()
	client := a.openQueue(queue)
	for _, text := range texts {
		_, err := client.EnqueueMessage(a.t.Context(), text, nil)
		testbed.Must(a.t, err)
	}
}

// Count returns the number of messages in queue, including those that were received but not deleted.
func (a *Azurite) Count(queue string) int {
	a.t.Helper()
	properties, err := a.openQueue(queue).GetProperties(a.t.Context(), nil)
	testbed.Must(a.t, err)
	return int(*properties.ApproximateMessagesCount)
}

func (a *Azurite) openQueue(name string) *azqueue.QueueClient {
	a.t.Helper()
	client, err := azqueue.NewQueueClientFromConnectionString(a.ConnectionString, name, nil)
	testbed.Must(a.t, err)
	_, err = client.Create(a.t.Context(), nil)
	testbed.Must(a.t, err)
	return client
}
