// Command neo ingests detections of near-Earth objects. It estimates each one's impact, counts it, stores it from
// Torino level 1, and sends a notification from level 8 if that is approved within an hour.
package main

import "github.com/perdure-dev/perdure/apps/internal/appkit"

func main() {
	var commands struct {
		Serve serveCommand `cmd:"" help:"Accept events over HTTP, and from a queue if one is given."`
	}
	appkit.Main("neo", "Process and count detections of near-Earth objects.", &commands)
}
