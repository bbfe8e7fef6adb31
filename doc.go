// Package perdure is the Go SDK for durable orchestrations and entities.
//
// Declare a name and its types once, with [NewOrchestration], [NewActivity],
// [NewEntity], [NewOp], [NewEvent] and [NewError]. Register their handlers
// in an [App], and run it with [StartWorker]. The compiler then checks both ends
// of every call, and only the declared names go on the wire.
//
// Inside an orchestration, calls are methods of the declaration and take a
// [*Context]. From outside they are functions that take a [*Client]: [Start],
// [Raise], [Signal], [Call], [Read] and [List]. A client comes from [Dial], for a
// server, or from [Embed], for an engine in the same process.
//
// Values are encoded as JSON, by the rules of encoding/json, except that nothing is altered
// silently: invalid UTF-8 and a struct with only unexported fields are errors, and a number
// in an interface value is a json.Number if a float64 cannot hold it exactly.
package perdure
