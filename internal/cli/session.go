package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
)

// responseTimeout bounds the retries of a request while the server is unavailable. It does not apply to
// the waits that the user requests, such as instances wait.
const responseTimeout = 30 * time.Second

// clientFlags is embedded in a command group, and provides the session for its commands' Run methods.
type clientFlags struct {
	serverFlags
	Hub     nonEmptyString `group:"Server" env:"PERDURE_HUB" placeholder:"NAME" help:"The task hub. Default: default"`
	Timeout Duration       `group:"Server" placeholder:"TIME" help:"The command's timeout, such as 90s. Requests already sent still apply."`
	jsonFlag
}

// ProvideSession is called by kong.
func (f *clientFlags) ProvideSession(ctx context.Context, cancel context.CancelCauseFunc) (*session, error) {
	target, err := f.buildTarget()
	target.Hub = cmp.Or(string(f.Hub), target.Hub, protocol.DefaultHub)
	if timeout := time.Duration(f.Timeout); timeout > 0 {
		time.AfterFunc(timeout, func() {
			cancel(
				newExitError(exitTimeout, "gave up after %v (--timeout); requests already sent still apply", timeout),
			)
		})
	}
	s := &session{ctx: ctx, target: target, jsonFlag: f.jsonFlag}
	s.responseTimer = time.AfterFunc(responseTimeout, func() {
		cancel(newExitError(exitUnreachable,
			"the server at %s did not respond within %v; a change may or may not have applied",
			target.Address, responseTimeout))
	})
	s.stopResponseTimer()
	return s, err
}

// session is the state of one command: its target server, output format and timeouts.
type session struct {
	ctx    context.Context
	target transport.Target
	jsonFlag
	// responseTimer cancels ctx when it fires. It runs only while the command waits for the server.
	responseTimer *time.Timer
}

func (s *session) startResponseTimer() { s.responseTimer.Reset(responseTimeout) }

func (s *session) stopResponseTimer() { s.responseTimer.Stop() }

// connect dials the server. The connection stays open until the process exits.
func (s *session) connect() (*client, error) {
	ctx, cancel := context.WithTimeout(s.ctx, connectTimeout)
	defer cancel()
	conn, err := transport.Dial(ctx, s.target)
	s.startResponseTimer()
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return &client{ctx: s.ctx, conn: conn, hub: s.target.Hub}, explainConnectError(s.target, err)
}
