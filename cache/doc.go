// Package cache is a typed cache, in process or on Redis or Valkey. It does not need the engine.
//
// Declare each kind of entry once with [NewKey], and use it on a [Cache]. [Key.Load] fills the cache
// without ever undoing a removal, and [Cache.Middleware] answers HTTP requests before they reach
// their handler. Both carry on without Redis when it fails.
package cache
