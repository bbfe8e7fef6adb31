// Package freeport finds loopback ports for the servers that tests start and restart.
package freeport

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Find returns n distinct free ports. They are below the ephemeral range, so that the kernel does not assign one to
// another socket while its server is starting or down.
func Find(n int) (ports []string, err error) {
	for range 100 {
		port := strconv.Itoa(20000 + rand.IntN(12000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			defer listener.Close()
			if ports = append(ports, port); len(ports) == n {
				return ports, nil
			}
		}
	}
	return nil, errors.New("found no free ports")
}
