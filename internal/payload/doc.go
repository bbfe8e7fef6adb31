// Package payload converts between Go values and the JSON text of inputs,
// results and entity state.
//
// The wire format is that of encoding/json (v1 semantics). Where encoding/json
// would silently alter or discard data, this package preserves the data or
// returns an error:
//
//   - [Encode], [Decode] and [CheckType] convert values.
//   - [Compare] checks a replayed input against the recorded input.
//   - [State] preserves the fields of an entity's state that only another
//     version of the state type declares.
//   - [Schema] and [Validate] check JSON text in a process without the Go type.
//
// Errors name the path of the value, such as items[2].sku, and quote at most a
// short excerpt of it. All functions are safe for concurrent use; a [State] is
// not.
package payload
