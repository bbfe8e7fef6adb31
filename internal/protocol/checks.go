package protocol

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// BuiltInPrefix begins the names of orchestrations that are built into the
// Go SDK. They are dispatched only to workers whose filters name them.
const BuiltInPrefix = "perdure."

// MaxBatchIDs bounds an InstanceBatch.
const MaxBatchIDs = 500

// CheckText rejects text that is not UTF-8 or contains a control character, which reserves NUL
// as the separator in store keys. The error names the value as label.
func CheckText(label, text string) error {
	if !utf8.ValidString(text) {
		return fmt.Errorf("%s %.60q is not valid UTF-8", label, text)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%s %.60q holds a control character", label, text)
	}
	return nil
}

// CheckName rejects a name that is empty or not printable.
func CheckName(label, name string) error {
	if name == "" {
		return fmt.Errorf("%s is empty", label)
	}
	return CheckText(label, name)
}

// CheckInstanceID rejects an id that is empty, not printable or has the form of an entity id.
func CheckInstanceID(id string) error {
	if IsEntityID(id) {
		return fmt.Errorf("instance id %.60q starts with @, which is reserved for entities", id)
	}
	return CheckName("instance id", id)
}

// IsEntityID reports whether id identifies an entity, and not a run.
func IsEntityID(id string) bool { return strings.HasPrefix(id, "@") }

// EntityID joins an entity's name and key.
func EntityID(name, key string) string { return "@" + strings.ToLower(name) + "@" + key }

// SplitEntityID is the reverse of EntityID. The key may hold further @ signs.
func SplitEntityID(id string) (name, key string, ok bool) {
	name, key, ok = strings.Cut(strings.TrimPrefix(id, "@"), "@")
	return name, key, ok && name != "" && IsEntityID(id)
}

// NormalizeEntityID checks an entity's id and puts its name in lower case.
func NormalizeEntityID(id string) (string, error) {
	name, key, ok := SplitEntityID(id)
	if !ok {
		return "", fmt.Errorf("entity id %.60q does not have the form @name@key", id)
	}
	if err := CheckText("entity id", id); err != nil {
		return "", err
	}
	if strings.ToLower(name) == name {
		return id, nil
	}
	return EntityID(name, key), nil
}

// ToRequestUUID returns the UUID that a request id is, or else one derived from
// it: .NET workers reject a request id of any other form.
func ToRequestUUID(id string) uuid.UUID {
	if parsed, err := uuid.Parse(id); err == nil {
		return parsed
	}
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(id))
}

// DeriveRequestID returns the request id for a caller's idempotency key and the
// name of what is called. Every API uses it, so a key means the same through each.
func DeriveRequestID(name, key string) string {
	return ToRequestUUID(strings.ToLower(name) + "\x00" + key).String()
}

// CheckBytes rejects a size above limit. All size checks use it, so that their errors have one format.
func CheckBytes(label string, size, limit int) error {
	if size > limit {
		return fmt.Errorf("%s has %d bytes; the limit is %d", label, size, limit)
	}
	return nil
}

// MaxRateWindow bounds a rate limit's window and a pause, so that no time overflows.
const MaxRateWindow = 366 * 24 * time.Hour

// Check validates the name, count and window. It accepts nil, which means no limit.
func (l *RateLimit) Check() error {
	if l == nil {
		return nil
	}
	if window := l.Window.AsDuration(); l.Count <= 0 || window <= 0 || window > MaxRateWindow {
		return fmt.Errorf("rate limit %.60q needs a count above zero, and a window above zero and of at most a year", l.Name)
	}
	if length := utf8.RuneCountInString(l.Name); length > maxNameChars { // it is part of a key
		return fmt.Errorf("rate limit %.40q... has a name of %d characters; the limit is %d", l.Name, length, maxNameChars)
	}
	return CheckName("rate limit name", l.Name)
}
