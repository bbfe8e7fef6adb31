package protocol

// The wire names of the gRPC services and their streaming methods, for tests that make raw calls.
// Other code uses the generated stubs of package services.
const (
	DurableTaskService = "TaskHubSidecarService"
	WorkMethod         = "GetWorkItems"

	LinkService = "perdure.Link"
	LinkMethod  = "Connect"

	// PeerService is for calls between the nodes of a cluster.
	PeerService = "perdure.Peer"
)

// The gRPC metadata that the server reads.
const (
	HubHeader       = "taskhub"
	TokenHeader     = "authorization"
	RequestIDHeader = "perdure-request-id"
	PeerHubHeader   = "perdure-hub-bin" // binary, since a hub's name need not be ASCII
)

// DefaultHub is the task hub of a caller that names none.
const DefaultHub = "default"
