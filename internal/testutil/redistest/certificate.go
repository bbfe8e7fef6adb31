package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// Certificate is a self-signed certificate for 127.0.0.1, for a server or a client.
type Certificate struct {
	TLS               tls.Certificate
	Pool              *x509.CertPool // trusts only this one
	CertFile, KeyFile string
}

// NewCertificate makes a certificate, with files that last as long as the test.
func NewCertificate(t testing.TB) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testbed.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	testbed.Must(t, err)

	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		testbed.Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	c := Certificate{
		Pool:     x509.NewCertPool(),
		CertFile: save("CERTIFICATE", certDER),
		KeyFile:  save("PRIVATE KEY", keyDER),
	}
	c.TLS, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	testbed.Must(t, err)
	c.Pool.AddCert(c.TLS.Leaf)
	return c
}
