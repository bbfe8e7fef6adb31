// Command agentcount counts the listings of each estate agent in a paged API, or the items of each group in any other.
package main

import "github.com/perdure-dev/perdure/apps/internal/appkit"

type commands struct {
	Count countCommand `cmd:"" help:"Run or resume one process, and print the top agents."`
	Serve serveCommand `cmd:"" help:"Serve the page, and accept messages over HTTP and from the queue."`
	Demo  demoCommand  `cmd:"" help:"Count synthetic listings from a bundled fake API."`
}

func main() {
	appkit.Main("agentcount", "Counts the listings of each estate agent in a paged API.", new(commands))
}
