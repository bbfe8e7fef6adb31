package durabletask_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// emptyRequestCodes maps every method of the protocol to its status code for an empty request.
var emptyRequestCodes = map[string]codes.Code{
	"Hello":                                 codes.OK,
	"StartInstance":                         codes.InvalidArgument,
	"GetInstance":                           codes.OK,
	"RewindInstance":                        codes.NotFound,
	"RestartInstance":                       codes.NotFound,
	"WaitForInstanceStart":                  codes.NotFound,
	"WaitForInstanceCompletion":             codes.NotFound,
	"RaiseEvent":                            codes.NotFound,
	"TerminateInstance":                     codes.NotFound,
	"SuspendInstance":                       codes.NotFound,
	"ResumeInstance":                        codes.NotFound,
	"QueryInstances":                        codes.OK,
	"ListInstanceIds":                       codes.OK,
	"PurgeInstances":                        codes.InvalidArgument,
	"GetWorkItems":                          codes.OK,
	"CompleteActivityTask":                  codes.NotFound,
	"CompleteOrchestratorTask":              codes.NotFound,
	"CompleteEntityTask":                    codes.NotFound,
	"StreamInstanceHistory":                 codes.OK,
	"CreateTaskHub":                         codes.OK,
	"DeleteTaskHub":                         codes.Unimplemented,
	"SignalEntity":                          codes.InvalidArgument,
	"GetEntity":                             codes.InvalidArgument,
	"QueryEntities":                         codes.OK,
	"CleanEntityStorage":                    codes.OK,
	"AbandonTaskActivityWorkItem":           codes.NotFound,
	"AbandonTaskOrchestratorWorkItem":       codes.NotFound,
	"AbandonTaskEntityWorkItem":             codes.NotFound,
	"SkipGracefulOrchestrationTerminations": codes.OK,
}

// probeMethod sends an empty request to method, and returns the status code of the first response.
func probeMethod(d *driver.Driver, method string) codes.Code {
	err := d.OpenStream(d.Ctx, method, new(emptypb.Empty)).RecvMsg(new(emptypb.Empty))
	if errors.Is(err, io.EOF) {
		return codes.OK
	}
	return status.Code(err)
}

func TestEveryProtocolMethodIsServed(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for method, expected := range emptyRequestCodes {
			if actual := probeMethod(d, method); actual != expected {
				d.Errorf("%s: got %v, expected %v", method, actual, expected)
			}
		}
	})
}

func TestUnknownFieldsAreIgnored(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		request := new(protocol.GetWorkItemsRequest) // Python sends its worker's id as field 12
		request.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 12, protowire.BytesType),
			"worker"))
		d.StartRun("a")
		d.ConnectWorker(request).TakeOrchestrationTask("a")
	})
}

func simulateWithTokens(t *testing.T, test func(*driver.Driver)) {
	tokens := new(auth.Tokens)
	for token, grant := range map[string]auth.Grant{"all": {}, "red": {Hub: "red"}, "reader": {ReadOnly: true}} {
		testbed.Must(t, tokens.Add(token, grant))
	}
	driver.SimulateWithConfig(t, driver.Config{Tokens: tokens}, test)
}

func TestEveryMethodRequiresTokenValidForHub(t *testing.T) {
	simulateWithTokens(t, func(d *driver.Driver) {
		red := d.WithHeader("authorization", "Bearer red")
		for method, expected := range emptyRequestCodes {
			if actual := probeMethod(d, method); actual != codes.Unauthenticated {
				d.Errorf("%s: got %v, expected %v", method+" without a token", actual, codes.Unauthenticated)
			}
			if actual := probeMethod(d.WithHeader("authorization", "Bearer wrong"),
				method); actual != codes.Unauthenticated {
				d.Errorf("%s: got %v, expected %v", method+" with a wrong token", actual, codes.Unauthenticated)
			}
			if actual := probeMethod(red, method); actual != codes.PermissionDenied {
				d.Errorf("%s: got %v, expected %v", method+" in another hub", actual, codes.PermissionDenied)
			}
			if actual := probeMethod(red.WithHeader("taskhub", "Red"), method); actual != expected {
				d.Errorf("%s: got %v, expected %v", method+" in the token's hub", actual, expected)
			}
			if actual := probeMethod(d.WithHeader("authorization", "Bearer all"), method); actual != expected {
				d.Errorf("%s: got %v, expected %v", method+" with a token for all", actual, expected)
			}
		}
	})
}

func TestReadOnlyTokenIsDeniedWritesAndWorkItems(t *testing.T) {
	readOnlyMethods := strings.Fields(`Hello GetInstance WaitForInstanceStart WaitForInstanceCompletion StreamInstanceHistory
		QueryInstances ListInstanceIds GetEntity QueryEntities CreateTaskHub DeleteTaskHub CleanEntityStorage`)
	simulateWithTokens(t, func(d *driver.Driver) {
		for method, expected := range emptyRequestCodes {
			if !slices.Contains(readOnlyMethods, method) {
				expected = codes.PermissionDenied
			}
			if actual := probeMethod(d.WithHeader("authorization", "Bearer reader"), method); actual != expected {
				d.Errorf("%s: got %v, expected %v", method, actual, expected)
			}
		}
	})
}

func TestCreateTaskHubIsNoOpAndDeleteTaskHubIsUnimplemented(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartRun("a")
		d.Call("CreateTaskHub", new(protocol.CreateTaskHubRequest))
		d.AssertRejected(protocol.CodeUnimplemented, "CreateTaskHub",
			&protocol.CreateTaskHubRequest{RecreateIfExists: true})
		d.AssertRejected(protocol.CodeUnimplemented, "DeleteTaskHub", new(emptypb.Empty))
		d.AssertStatus(driver.Pending, "a")
	})
}
