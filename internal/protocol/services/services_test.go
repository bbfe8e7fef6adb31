package services_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
)

func TestCommandTableMatchesDurableTaskService(t *testing.T) {
	server := reflect.TypeFor[services.TaskHubSidecarServiceServer]()
	// The adapter implements these methods without a command.
	methods := []string{"CleanEntityStorage", "CreateTaskHub", "DeleteTaskHub"}
	for _, command := range protocol.Commands {
		if command.DurableTaskMethod == "" {
			continue
		}
		methods = append(methods, command.DurableTaskMethod)
		method, ok := server.MethodByName(command.DurableTaskMethod)
		if !ok {
			t.Errorf("command %s: method %s is not declared", command.Name, command.DurableTaskMethod)
			continue
		}
		request := reflect.TypeOf(command.GetRequestMessage(new(protocol.Request)))
		response := reflect.TypeOf(command.GetResponseMessage(new(protocol.Reply)))
		if method.Type.In(1) != request || method.Type.Out(0) != response {
			t.Errorf("command %s maps %v to %v, but %s is %v", command.Name, request, response, method.Name, method.Type)
		}
	}

	var declared []string
	for _, method := range services.TaskHubSidecarService_ServiceDesc.Methods {
		declared = append(declared, method.MethodName)
	}
	slices.Sort(methods)
	slices.Sort(declared)
	if !slices.Equal(methods, declared) {
		t.Errorf("the unary methods differ:\ncommand table: %v\ndeclared:      %v", methods, declared)
	}
}

func TestWireNamesAreStable(t *testing.T) {
	for actual, expected := range map[string]string{
		services.TaskHubSidecarService_GetWorkItems_FullMethodName:          protocol.DurableTaskService + "/" + protocol.WorkMethod,
		services.TaskHubSidecarService_StreamInstanceHistory_FullMethodName: "TaskHubSidecarService/StreamInstanceHistory",

		services.Link_Connect_FullMethodName:  protocol.LinkService + "/" + protocol.LinkMethod,
		services.Link_Backup_FullMethodName:   "perdure.Link/Backup",
		services.Peer_Connect_FullMethodName:  protocol.PeerService + "/" + protocol.LinkMethod,
		services.Peer_Call_FullMethodName:     "perdure.Peer/Call",
		services.Peer_Notify_FullMethodName:   "perdure.Peer/Notify",
		services.Peer_Overview_FullMethodName: "perdure.Peer/Overview",
	} {
		if actual != "/"+expected {
			t.Errorf("full method name is %q, expected %q", actual, "/"+expected)
		}
	}
}

// A registered descriptor would conflict with the one in Microsoft's Go SDK.
func TestNoServiceDescriptorIsRegistered(t *testing.T) {
	if _, err := protoregistry.GlobalFiles.FindDescriptorByName(protocol.DurableTaskService); !errors.Is(err, protoregistry.NotFound) {
		t.Errorf("looking up %s returned %v, expected NotFound", protocol.DurableTaskService, err)
	}
	for _, service := range []grpc.ServiceDesc{
		services.TaskHubSidecarService_ServiceDesc, services.Link_ServiceDesc, services.Peer_ServiceDesc,
	} {
		path := service.Metadata.(string)
		if _, err := protoregistry.GlobalFiles.FindFileByPath(path); !errors.Is(err, protoregistry.NotFound) {
			t.Errorf("looking up %s returned %v, expected NotFound", path, err)
		}
	}
}
