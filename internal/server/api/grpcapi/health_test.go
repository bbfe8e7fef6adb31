package grpcapi_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestHealthCheckNeedsNoTokenAndReflectsEngineState(t *testing.T) {
	tokens := new(auth.Tokens)
	testbed.Must(t, tokens.Add("all", auth.Grant{}))
	driver.SimulateWithConfig(t, driver.Config{Tokens: tokens}, func(d *driver.Driver) {
		check := func(name string, expected healthpb.HealthCheckResponse_ServingStatus, code codes.Code) {
			d.Helper()
			r, err := healthpb.NewHealthClient(d.Conn).Check(d.Ctx, &healthpb.HealthCheckRequest{Service: name})
			testbed.AssertEqual(d, status.Code(err), code)
			testbed.AssertEqual(d, r.GetStatus(), expected)
		}
		check("", healthpb.HealthCheckResponse_SERVING, codes.OK)
		check("TaskHubSidecarService", healthpb.HealthCheckResponse_SERVING, codes.OK)
		check("other", healthpb.HealthCheckResponse_UNKNOWN, codes.NotFound)
		testbed.Must(d, d.Fixture.Node().Close())
		check("", healthpb.HealthCheckResponse_NOT_SERVING, codes.OK)
	})
}
