package as4

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"time"
)

const (
	passwordText   = wssRoot + "username-token-profile-1.0#PasswordText"
	passwordDigest = wssRoot + "username-token-profile-1.0#PasswordDigest"
	base64Binary   = wssRoot + "soap-message-security-1.0#Base64Binary"
)

const (
	maxTokenAge  = 5 * time.Minute
	maxClockSkew = time.Minute // how far Created may be in the future

	// NonceTTL is how long a digest's nonce must be stored: as long as any gate would accept the token.
	NonceTTL = maxTokenAge + 2*maxClockSkew
)

// Token is a WS-Security UsernameToken.
type Token struct {
	Username string
	// Password is the plain password or, if IsDigest is true, its base64 digest.
	Password string
	IsDigest bool
	// Nonce and Created are the digest's inputs besides the password.
	Nonce   []byte
	Created string
}

func readToken(e *element) (t Token, ok bool) {
	password := e.findUniqueChild(wsse, "Password")
	if password == nil {
		return t, false
	}
	t = Token{
		Username: e.findUniqueChild(wsse, "Username").getText(),
		Password: password.text,
		Created:  e.findUniqueChild(wsu, "Created").getText(),
	}
	if passwordType := password.getAttribute("Type"); passwordType != passwordDigest {
		return t, passwordType == "" || passwordType == passwordText
	}
	nonce := e.findUniqueChild(wsse, "Nonce")
	if nonce == nil {
		return t, false
	}
	var err error
	t.IsDigest, t.Password = true, password.getText()
	t.Nonce, err = base64.StdEncoding.DecodeString(nonce.getText())
	encoding := nonce.getAttribute("EncodingType")
	return t, err == nil && len(t.Nonce) > 0 && (encoding == "" || encoding == base64Binary)
}

// VerifyPassword reports whether the token matches password and has not expired. A digest token must have Created. The
// caller must check that Nonce is unused.
func (t Token) VerifyPassword(password string) bool {
	if t.IsDigest || t.Created != "" {
		created, err := time.Parse(time.RFC3339, t.Created)
		if age := time.Since(created); err != nil || age > maxTokenAge || age < -maxClockSkew {
			return false
		}
	}
	if t.IsDigest {
		digest := sha1.Sum([]byte(string(t.Nonce) + t.Created + password)) // the profile prescribes SHA-1
		password = base64.StdEncoding.EncodeToString(digest[:])
	}
	// Compare hashes, so that timing does not leak the password's length.
	actual := sha256.Sum256([]byte(t.Password))
	expected := sha256.Sum256([]byte(password))
	return subtle.ConstantTimeCompare(actual[:], expected[:]) == 1
}
