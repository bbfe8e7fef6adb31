package testbed

import (
	"io"
	"net"
	"testing"
)

// StartBalancer runs a round-robin TCP load balancer over addrs until the test ends, and returns its address. It skips
// addresses that do not accept the connection.
func StartBalancer(t testing.TB, addrs ...string) string {
	return startBalancer(t, func() []string { return addrs })
}

func startBalancer(t testing.TB, addrs func() []string) string {
	listener := listen(t, anyPort)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for index := 0; ; index++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { proxyConnection(client, addrs(), index) }()
		}
	}()
	return listener.Addr().String()
}

func proxyConnection(client net.Conn, addrs []string, index int) {
	defer client.Close()
	for i := range addrs {
		if server, err := net.Dial("tcp", addrs[(index+i)%len(addrs)]); err == nil {
			go func() {
				defer server.Close()
				_, _ = io.Copy(server, client) // either side may disconnect
			}()
			_, _ = io.Copy(client, server)
			return
		}
	}
}
