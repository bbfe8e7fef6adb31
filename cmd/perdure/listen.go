package main

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/perdure-dev/perdure/internal/cli"
)

// listenerGroup holds the listeners of one address flag, which share a port.
type listenerGroup []net.Listener

func (g listenerGroup) close() {
	for _, listener := range g {
		_ = listener.Close() // a server has usually closed it already
	}
}

// openListeners listens on address, the value of flag. For localhost it binds both 127.0.0.1 and ::1, since a client
// may resolve the name to either. It rejects a non-loopback address unless allowRemote is set.
func openListeners(flag, address string, allowRemote bool) (listenerGroup, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, cli.BadArgument(fmt.Errorf("%s: %q is not host:port, such as localhost:4001", flag, address))
	}
	isLocalhost := strings.EqualFold(host, "localhost")
	if isLocalhost {
		host = "127.0.0.1"
	}
	resolved, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", flag, address, err)
	}
	if !resolved.IP.IsLoopback() && !allowRemote {
		return nil, cli.BadArgument(fmt.Errorf(
			"%s %s is not a loopback address, so it needs PERDURE_TOKEN or --token-file (or --insecure-no-token)",
			flag, address))
	}
	primary, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if !isLocalhost {
		return listenerGroup{primary}, nil
	}
	ipv6, err := net.Listen("tcp", net.JoinHostPort("::1", strconv.Itoa(primary.Addr().(*net.TCPAddr).Port)))
	switch {
	case err == nil:
		return listenerGroup{primary, ipv6}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		listenerGroup{primary}.close()
		return nil, fmt.Errorf("%s: %w", flag, err)
	default: // this machine has no IPv6
		return listenerGroup{primary}, nil
	}
}
