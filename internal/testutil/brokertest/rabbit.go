package brokertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// Rabbit is a RabbitMQ broker. Its durable queues and its URL stay the same after a restart.
type Rabbit struct {
	*testbed.Process
	URL string

	t           testing.TB
	program     string
	environment []string
}

// StartRabbit returns once the broker is ready, which takes seconds. It ends with the test.
func StartRabbit(t testing.TB) *Rabbit {
	t.Helper()
	// What Debian puts on the PATH is a wrapper that switches to the system's own broker account.
	program, err := exec.LookPath("/usr/lib/rabbitmq/bin/rabbitmq-server")
	if err != nil {
		if program, err = exec.LookPath("rabbitmq-server"); err != nil {
			t.Skip("RabbitMQ is not installed; scripts/test installs it")
		}
	}
	// By default, Erlang starts a port mapper daemon on every interface, which outlives the broker.
	ports := findFreePorts(t, 3)
	port, mapperPort, distributionPort := ports[0], ports[1], ports[2]
	startProcess(t, exec.Command("epmd", "-d", "-address", "127.0.0.1", "-port", mapperPort), "epmd running")

	home := t.TempDir()
	config, plugins := filepath.Join(home, "rabbitmq.conf"), filepath.Join(home, "enabled_plugins")
	testbed.Must(
		t,
		os.WriteFile(
			config,
			[]byte(
				"listeners.tcp.1 = 127.0.0.1:"+port+"\ndistribution.listener.interface = 127.0.0.1\ndisk_free_limit.absolute = 1MB\n",
			),
			0o600,
		),
	)
	testbed.Must(t, os.WriteFile(plugins, []byte("[].\n"), 0o600))
	r := &Rabbit{t: t, program: program, URL: "amqp://guest:guest@127.0.0.1:" + port + "/", environment: []string{
		"HOME=" + home,
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + mapperPort,
		"ERL_AFLAGS=-kernel inet_dist_use_interface {127,0,0,1}",
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 2 +sbwt none +sbwtdcpu none +sbwtdio none", // no busy waiting
		"RABBITMQ_DIST_PORT=" + distributionPort,
		"RABBITMQ_NODENAME=tests@localhost",
		"RABBITMQ_CONFIG_FILE=" + config,
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(home, "none"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + plugins,
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(home, "data"),
		"RABBITMQ_LOG_BASE=" + home,
		"RABBITMQ_LOGS=-",
		"RUNNING_UNDER_SYSTEMD=true", // the script then execs the broker, so that Kill reaches it
	}}
	r.launch()
	return r
}

// Restart kills the broker if it is running, and starts another on the same data.
func (r *Rabbit) Restart() {
	r.t.Helper()
	r.Kill()
	r.launch()
}

func (r *Rabbit) launch() {
	r.t.Helper()
	cmd := exec.Command(r.program)
	cmd.Env = append(os.Environ(), r.environment...)
	r.Process = startProcess(r.t, cmd, "Server startup complete")
}

// Send publishes a persistent message to the durable queue, which it declares first. id may be empty.
func (r *Rabbit) Send(queue, id, body string) {
	r.t.Helper()
	r.withQueue(queue, func(channel *amqp.Channel, _ amqp.Queue) {
		testbed.Must(r.t, channel.Confirm(false))
		confirmation, err := channel.PublishWithDeferredConfirm(
			"",
			queue,
			true,
			false,
			amqp.Publishing{MessageId: id, Body: []byte(body), DeliveryMode: amqp.Persistent},
		)
		testbed.Must(r.t, err)
		if !confirmation.Wait() {
			r.t.Fatal("the broker rejected a message")
		}
	})
}

// Ready returns the number of messages in a queue that no consumer holds, and the number of consumers.
func (r *Rabbit) Ready(queue string) (messages, consumers int) {
	r.t.Helper()
	r.withQueue(queue, func(_ *amqp.Channel, q amqp.Queue) { messages, consumers = q.Messages, q.Consumers })
	return messages, consumers
}

func (r *Rabbit) withQueue(name string, use func(*amqp.Channel, amqp.Queue)) {
	r.t.Helper()
	connection, err := amqp.Dial(r.URL)
	testbed.Must(r.t, err)
	defer connection.Close()
	channel, err := connection.Channel()
	testbed.Must(r.t, err)
	queue, err := channel.QueueDeclare(name, true, false, false, false, nil)
	testbed.Must(r.t, err)
	use(channel, queue)
}
