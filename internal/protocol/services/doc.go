// Package services contains the gRPC stubs that are generated from the .proto files in this directory.
// The messages are in package protocol, whose go:generate directives also rebuild this package.
//
// No file descriptor is generated or registered for these files. Microsoft's Go SDK registers one that
// declares TaskHubSidecarService, and a second would panic at start-up in a program that links both SDKs.
// These files must therefore declare only services, never messages or enums.
package services
