// Package auth authenticates bearer tokens and login sessions, and authorizes their requests.
package auth

import (
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Tokens is the set of tokens that a server accepts. The zero value is empty, which disables authentication.
type Tokens struct {
	// grants is keyed by the token's hash, so that lookup timing reveals nothing about a token.
	grants map[[sha256.Size]byte]Grant
}

// Grant holds the permissions of one token. The zero value allows everything.
type Grant struct {
	// Hub, if set, is the only task hub allowed, as normalized by node.NormalizeHub.
	Hub      string
	ReadOnly bool
}

// Required reports whether callers need a token.
func (t *Tokens) Required() bool { return len(t.grants) > 0 }

// Authorize returns the grant for the Authorization header value header, and checks that it allows hub.
func (t *Tokens) Authorize(header, hub string) (Grant, error) {
	grant, err := t.Bearer(header)
	if err != nil {
		return Grant{}, err
	}
	return grant, grant.CheckHub(hub)
}

// Bearer returns the grant for an Authorization header value, or a CodeUnauthenticated error.
func (t *Tokens) Bearer(header string) (Grant, error) {
	if !t.Required() {
		return Grant{}, nil
	}
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Grant{}, protocol.NewError(protocol.CodeUnauthenticated,
			`this server needs a token, sent as "authorization: Bearer TOKEN"`)
	}
	key, err := t.lookupToken(token)
	return t.grants[key], err
}

func (t *Tokens) lookupToken(token string) (key [sha256.Size]byte, err error) {
	key = sha256.Sum256([]byte(strings.TrimSpace(token)))
	if _, ok := t.grants[key]; !ok {
		return key, protocol.NewError(protocol.CodeUnauthenticated, "the token is not valid")
	}
	return key, nil
}

// CheckHub returns a CodePermissionDenied error if g is restricted to a task hub other than hub.
func (g Grant) CheckHub(hub string) error {
	if g.Hub != "" && g.Hub != hub {
		return protocol.Errorf(protocol.CodePermissionDenied, "the token is not valid for the task hub %q", hub)
	}
	return nil
}

// Check returns a CodePermissionDenied error if g is read-only and r is not a read.
func (g Grant) Check(r *protocol.Request) error {
	if g.ReadOnly && !r.IsRead() {
		return protocol.NewError(protocol.CodePermissionDenied, "the token allows only reading")
	}
	return nil
}

// Add registers token with grant. It is not safe for concurrent use: call it before the server starts.
func (t *Tokens) Add(token string, grant Grant) error {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("a token must be visible ASCII characters, without spaces")
	}
	if strings.ContainsAny(token, `"',;`) {
		return errors.New("a token must not contain quotes, commas or semicolons; separate its restrictions with spaces")
	}
	hash := sha256.Sum256([]byte(token))
	if existing, ok := t.grants[hash]; ok && existing != grant {
		return errors.New("the same token is given twice, with different restrictions")
	}
	if t.grants == nil {
		t.grants = map[[sha256.Size]byte]Grant{}
	}
	t.grants[hash] = grant
	return nil
}
