// Package protocol holds the messages that Perdure sends and stores, generated from
// the .proto files in perdure/, and the few rules about them that the SDK and
// the engine share.
//
// Message names are not on the wire, so they live in a proto package of our
// own: a program can link Microsoft's Go SDK beside this one.
//
// The package imports no gRPC. The services are declared in services/, with their stubs.
package protocol

//go:generate go tool -modfile=../../tools/go.mod buf generate
//go:generate go tool -modfile=../../tools/go.mod buf generate --template services/buf.gen.yaml
