package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"

	"github.com/perdure-dev/perdure/apps/pullgate/as4"
	"github.com/perdure-dev/perdure/cache"
)

type nonceKey struct{ Username, Hash string }

// usedNonces is shared between gates, so that a digest cannot be replayed at another gate.
var usedNonces = cache.NewKey[nonceKey, bool]("UsedNonce", as4.NonceTTL, cache.Primary())

// authenticate returns the organisation to which all of a pull's credentials belong, or "". The result is valid only if
// recordNonces finds all nonces unused.
func (registry *partnerRegistry) authenticate(
	r *http.Request,
	tokens []as4.Token,
) (organisation string, nonces []nonceKey) {
	organisation = registry.getCertificateOrganisation(r.TLS)
	for _, token := range tokens {
		p, isKnown := registry.byUsername[token.Username]
		if !token.VerifyPassword(p.Password) || !isKnown || organisation != "" && organisation != p.Organisation {
			return "", nil
		}
		if organisation = p.Organisation; token.IsDigest {
			hash := sha256.Sum256(token.Nonce) // bounds the key size
			nonce := nonceKey{Username: p.Username, Hash: hex.EncodeToString(hash[:16])}
			if !slices.Contains(nonces, nonce) {
				nonces = append(nonces, nonce)
			}
		}
	}
	return organisation, nonces
}

// recordNonces records nonces in a goroutine, so that they share a Redis round trip with the flag lookup. waitAllNew
// blocks until that has finished, and reports whether all nonces were unused.
func recordNonces(ctx context.Context, c *cache.Cache, nonces []nonceKey) (waitAllNew func() bool) {
	if len(nonces) == 0 {
		return func() bool { return true }
	}
	allNew := make(chan bool, 1)
	go func() {
		allNew <- !slices.ContainsFunc(nonces, func(nonce nonceKey) bool {
			added, _ := usedNonces.Add(ctx, c, nonce, true) // the cache counts the error
			return !added
		})
	}()
	return func() bool { return <-allNew }
}
