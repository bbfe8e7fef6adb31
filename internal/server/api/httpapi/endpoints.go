package httpapi

import (
	"reflect"
)

// endpoint is one operation of openapi.json.
type endpoint struct {
	// operationID is also the endpoint label of the request metrics.
	operationID string
	pattern     string
	options     endpointOptions
	// queryType is the struct that decodeQuery fills for handle.
	queryType reflect.Type
	handle    func(r *request, query any) error
}

type endpointOptions int

const (
	// acceptsBody allows a request body. Without it, only an empty body, {} and null are accepted.
	acceptsBody endpointOptions = 1 << iota
	// deduplicated enables the Idempotency-Key header. Without it, the header is ignored.
	deduplicated
)

func newEndpoint[Q any](id, pattern string, handle func(*request, *Q) error, options endpointOptions) endpoint {
	return endpoint{
		operationID: id,
		pattern:     pattern,
		options:     options,
		queryType:   reflect.TypeFor[Q](),
		handle:      func(r *request, query any) error { return handle(r, query.(*Q)) },
	}
}

const (
	runPath    = "/api/instances/{id}"
	entityPath = "/api/entities/{name}/{key}"
	signalPath = entityPath + "/failed-signals/{signal}"
)

var endpoints = []endpoint{
	newEndpoint("startOrchestration", "POST /api/orchestrations/{name}", (*request).startRun, acceptsBody|deduplicated),
	newEndpoint("listInstances", "GET /api/instances", (*request).listRuns, 0),
	newEndpoint("getInstance", "GET "+runPath, (*request).getRun, 0),
	newEndpoint("getInput", "GET "+runPath+"/input", (*request).getInput, 0),
	newEndpoint("getOutput", "GET "+runPath+"/output", (*request).getOutput, 0),
	newEndpoint("getHistory", "GET "+runPath+"/history", (*request).getHistory, 0),
	newEndpoint("getWaits", "GET "+runPath+"/waits", (*request).getWaits, 0),

	newEndpoint("raiseEvent", "POST "+runPath+"/events/{event}", (*request).raiseEvent, acceptsBody|deduplicated),
	newEndpoint("terminateInstance", "POST "+runPath+"/terminate", (*request).terminateRun, deduplicated),
	newEndpoint("suspendInstance", "POST "+runPath+"/suspend", (*request).suspendRun, deduplicated),
	newEndpoint("resumeInstance", "POST "+runPath+"/resume", (*request).resumeRun, deduplicated),
	newEndpoint("rewindInstance", "POST "+runPath+"/rewind", (*request).rewindRun, deduplicated),
	newEndpoint("restartInstance", "POST "+runPath+"/restart", (*request).restartRun, deduplicated),
	newEndpoint("purgeInstance", "DELETE "+runPath, (*request).purgeRun, 0),
	newEndpoint("terminateInstances", "POST /api/bulk/terminate", (*request).terminateRuns, acceptsBody),
	newEndpoint("purgeInstances", "POST /api/bulk/purge", (*request).purgeRuns, acceptsBody),

	newEndpoint("listEntities", "GET /api/entities", (*request).listEntities, 0),
	newEndpoint("listEntitiesByName", "GET /api/entities/{name}", (*request).listEntities, 0),
	newEndpoint("getEntity", "GET "+entityPath, (*request).getEntity, 0),
	newEndpoint("putEntity", "PUT "+entityPath, (*request).putEntity, acceptsBody|deduplicated),
	newEndpoint("deleteEntity", "DELETE "+entityPath, (*request).deleteEntity, deduplicated),
	newEndpoint("callEntity", "POST "+entityPath+"/{operation}", (*request).invokeOperation, acceptsBody|deduplicated),
	newEndpoint("getBacklog", "GET "+entityPath+"/backlog", (*request).getBacklog, 0),
	newEndpoint("skipOperation", "POST "+entityPath+"/backlog/skip", (*request).skipOperation, deduplicated),

	newEndpoint("listFailedSignals", "GET /api/failed-signals", (*request).listHubFailedSignals, 0),
	newEndpoint("listEntityFailedSignals", "GET "+entityPath+"/failed-signals", (*request).listEntityFailedSignals, 0),
	newEndpoint("retrySignal", "POST "+signalPath+"/retry", (*request).retrySignal, deduplicated),
	newEndpoint("discardSignal", "DELETE "+signalPath, (*request).discardSignal, deduplicated),

	newEndpoint("listParked", "GET /api/parked", (*request).listParked, 0),
	newEndpoint("retryParked", "POST /api/parked/{id}/retry", (*request).retryParked, 0),
	newEndpoint("getOverview", "GET /api/overview", (*request).getOverview, 0),
	newEndpoint("listHubs", "GET /api/hubs", (*request).listHubs, 0),
}
