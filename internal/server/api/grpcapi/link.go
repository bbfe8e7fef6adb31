package grpcapi

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/server/api/admission"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/transport"
)

// linkService implements perdure.Link.
type linkService struct {
	// Opting out of the default implementations makes a declared method without a handler a compile error.
	services.UnsafeLinkServer
	node *node.Node
}

// Connect attaches stream to a new session, until either ends.
func (s *linkService) Connect(stream services.Link_ConnectServer) error {
	caller := admission.GetCaller(stream.Context())
	return transport.ServeStream(stream, checkedSession{
		Session:         s.node.Open(caller.Hub),
		caller:          caller,
		maxMessageBytes: s.node.Limits().MessageBytes,
	})
}

// checkedSession applies the admission checks to each request of a session.
type checkedSession struct {
	*node.Session
	caller          admission.Caller
	maxMessageBytes int
}

// Send replies to the requests that are rejected, and submits the rest.
func (s checkedSession) Send(requests []*protocol.Request) error {
	return s.Session.Send(slices.DeleteFunc(requests, func(request *protocol.Request) bool {
		err := s.caller.Admit(request, s.maxMessageBytes)
		if err != nil {
			s.Deliver(protocol.NewReply(request.Id, nil, err))
		}
		return err != nil
	}))
}
