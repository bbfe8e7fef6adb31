package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// NewSession exchanges token for a session value that has the token's grant until expiry.
//
// The value is the expiry time, signed with the token's hash. The server therefore stores no session state:
// a session survives a restart, and becomes invalid when its token is revoked.
func (t *Tokens) NewSession(token string, expiry time.Time) (string, error) {
	key, err := t.lookupToken(token)
	if err != nil {
		return "", err
	}
	return signSession(key, strconv.FormatInt(expiry.Unix(), 10)), nil
}

// Session returns the grant of a value from NewSession, or a CodeUnauthenticated error if it is invalid or expired.
func (t *Tokens) Session(session string) (Grant, error) {
	expiry, _, _ := strings.Cut(session, ".")
	if seconds, err := strconv.ParseInt(expiry, 10, 64); err == nil && time.Now().Unix() < seconds {
		for key, grant := range t.grants {
			if hmac.Equal([]byte(session), []byte(signSession(key, expiry))) {
				return grant, nil
			}
		}
	}
	return Grant{}, protocol.NewError(protocol.CodeUnauthenticated, "the session has expired: log in again")
}

func signSession(key [sha256.Size]byte, expiry string) string {
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte("session until " + expiry))
	return expiry + "." + hex.EncodeToString(mac.Sum(nil))
}
