// Package admission authenticates the callers of the client-facing gRPC services, and checks their requests.
package admission

import (
	"context"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/transport"
)

// Caller is the authenticated sender of a call.
type Caller struct {
	// Hub is the normalized name of the task hub that the call addresses.
	Hub   string
	Grant auth.Grant
}

// Authenticate reads the task hub and the token from the metadata of the call that ctx belongs to.
func Authenticate(ctx context.Context, tokens *auth.Tokens) (Caller, error) {
	hub, err := node.NormalizeHub(transport.GetHeader(ctx, protocol.HubHeader))
	if err != nil {
		return Caller{}, err
	}
	grant, err := tokens.Authorize(transport.GetHeader(ctx, protocol.TokenHeader), hub)
	if err != nil {
		return Caller{}, err
	}
	return Caller{Hub: hub, Grant: grant}, nil
}

// Admit rejects a request that the caller's grant does not allow, or that exceeds maxBytes.
// It replaces an oversized task result with an OversizedResult, which fails the task instead.
func (c Caller) Admit(request *protocol.Request, maxBytes int) error {
	if err := c.Grant.Check(request); err != nil {
		return err
	}
	size := request.SizeVT()
	if err := protocol.CheckBytes("the message", size, maxBytes); err != nil {
		if !request.Command().IsTaskResult {
			return protocol.NewInvalidError(err)
		}
		request.Call = protocol.NewOversizedRequest(request.GetTaskToken(), size).Call
	}
	return nil
}

// GetCaller returns the caller of a call to a service that was registered through [transport.RequireAuthentication].
func GetCaller(ctx context.Context) Caller { return transport.GetIdentity[Caller](ctx) }
