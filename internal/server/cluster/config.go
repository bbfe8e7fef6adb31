package cluster

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Config says how other nodes reach this one.
type Config struct {
	// Listening is the address of the node's gRPC listener. It is required.
	Listening net.Addr
	// Advertise is a host, a port or both, which override those of Listening. Empty overrides neither.
	// An unspecified host such as 0.0.0.0 becomes the local address of the connection to the store.
	Advertise string
	// TLS is the listener's configuration, with exactly one certificate. Nil means plaintext.
	TLS *tls.Config
}

func buildMember(s storage.Shared, config Config) (storage.Member, error) {
	host, port, err := ParseAdvertised(config.Advertise)
	if err != nil {
		return storage.Member{}, err
	}
	listenHost, listenPort, _ := net.SplitHostPort(config.Listening.String())
	host, port = cmp.Or(host, listenHost), cmp.Or(port, listenPort)
	if net.ParseIP(host).IsUnspecified() {
		host = s.LocalHost()
	}
	self := storage.Member{Name: rand.Text(), Address: net.JoinHostPort(host, port)}
	self.Host, _ = os.Hostname() // without a host name, a restart waits for the previous lease to expire
	if config.TLS != nil {
		if len(config.TLS.Certificates) != 1 {
			return self, fmt.Errorf("TLS.Certificates must hold exactly one certificate, which peers pin, got %d",
				len(config.TLS.Certificates))
		}
		hash := sha256.Sum256(config.TLS.Certificates[0].Certificate[0])
		self.Certificate = hash[:]
	}
	return self, nil
}

// ParseAdvertised splits an advertise address. A host or port that is omitted is returned as "".
func ParseAdvertised(address string) (host, port string, err error) {
	u, err := url.Parse("//" + address)
	isBareIPv6 := strings.Count(address, ":") > 1 && address[0] != '['
	if err != nil || u.Host != address || isBareIPv6 || !isPortOrEmpty(u.Port()) {
		return "", "", fmt.Errorf("the address to advertise must be a host or host:port, such as node1:4001, got %q", address)
	}
	return u.Hostname(), u.Port(), nil
}

func isPortOrEmpty(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return port == "" || (err == nil && number > 0)
}
