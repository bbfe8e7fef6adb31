package protocol

import (
	"cmp"

	"google.golang.org/protobuf/types/known/emptypb"
)

// NewHelloRequest returns a no-op request, whose reply follows the commit of all earlier requests.
func NewHelloRequest() *Request { return &Request{Call: &Request_Hello{Hello: new(emptypb.Empty)}} }

// NewOversizedRequest returns the request that reports a worker's result of this many bytes as too large.
func NewOversizedRequest(token string, bytes int) *Request {
	return &Request{Call: &Request_Oversized{Oversized: &OversizedResult{CompletionToken: token, Bytes: int64(bytes)}}}
}

// IsRead reports whether the request changes nothing that is stored.
func (r *Request) IsRead() bool { return r.Command().Access == AccessRead }

// GetTargetID returns the normalized id of the run or entity whose owner must apply the request, or "" if there is none.
func (r *Request) GetTargetID() string {
	if command := r.Command(); command.Routing == RouteByID {
		return NormalizeID(command.getRoutingKey(r))
	}
	return ""
}

// GetTaskToken returns the completion token of a request that completes, abandons or rejects a task, and "" for any other.
func (r *Request) GetTaskToken() string {
	if command := r.Command(); command.Routing == RouteByToken {
		return command.getRoutingKey(r)
	}
	return ""
}

// DeduplicationID returns the id under which the request applies once, or "" if a repeat
// would apply again. It prefers the id that the Durable Task protocol has for a signal.
func (r *Request) DeduplicationID() string {
	if r.Command().Deduplication == 0 {
		return ""
	}
	return cmp.Or(r.GetSignal().GetRequestId(), r.GetCallEntity().GetRequestId(), r.RequestId)
}

// NormalizeID returns a valid entity id with its name in lower case, and any other id as it is.
func NormalizeID(id string) string {
	if IsEntityID(id) {
		if normalized, err := NormalizeEntityID(id); err == nil {
			return normalized
		}
	}
	return id
}
