package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/perdure-dev/perdure/internal/server/api/auth"
)

// loadTokens returns the tokens of --token and --token-file. An empty set disables authentication.
func (c *serveCommand) loadTokens() (*auth.Tokens, error) {
	tokens := new(auth.Tokens)
	if c.Token != "" {
		if err := tokens.Add(strings.TrimSpace(c.Token), auth.Grant{}); err != nil {
			return nil, fmt.Errorf("PERDURE_TOKEN: %w", err)
		}
	}
	if c.TokenFile != "" {
		if err := tokens.AddFile(c.TokenFile); err != nil {
			return nil, err
		}
	}
	return tokens, nil
}

// loadTLSConfig returns nil if neither --tls-cert nor --tls-key is set.
func (c *serveCommand) loadTLSConfig() (*tls.Config, error) {
	if c.TLSCert == "" && c.TLSKey == "" {
		return nil, nil
	}
	if c.TLSCert == "" || c.TLSKey == "" {
		return nil, errors.New("--tls-cert and --tls-key must be given together")
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
