package counting

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

// The values of Message.MessageType.
const (
	BeginProcess = "BeginProcess"
	SaveDetails  = "SaveDetails"
)

const (
	maxIDChars = 256
	// maxKeyBytes leaves room in an entity id for the entity name, search and shard index.
	maxKeyBytes = 64
)

// Message starts a process at page ObjectNumber, or counts that page in an messageType process.
type Message struct {
	ProcessID    string `json:"ProcessId"`
	MessageType  string
	ObjectNumber int
}

// UnmarshalJSON accepts ProcessId and ObjectNumber as JSON strings or numbers, and validates the message. For
// BeginProcess, ObjectNumber defaults to 1.
func (m *Message) UnmarshalJSON(data []byte) error {
	var raw struct{ ProcessID, MessageType, ObjectNumber any }
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&raw); err != nil {
		return errors.New("a message must be an object with ProcessId, MessageType and ObjectNumber")
	}
	*m = Message{ProcessID: formatScalar(raw.ProcessID), MessageType: formatScalar(raw.MessageType)}
	for _, messageType := range []string{BeginProcess, SaveDetails} {
		if strings.EqualFold(m.MessageType, messageType) {
			m.MessageType = messageType
		}
	}
	m.ObjectNumber, _ = strconv.Atoi(formatScalar(raw.ObjectNumber)) // validate rejects the 0 of a parse error
	if (raw.ObjectNumber == nil || raw.ObjectNumber == "") && m.MessageType == BeginProcess {
		m.ObjectNumber = 1
	}
	return m.validate()
}

func formatScalar(value any) string {
	switch value.(type) {
	case string, json.Number:
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

func (m *Message) validate() error {
	switch id := m.ProcessID; {
	case id == "":
		return errors.New("ProcessId is missing")
	case id == "." || id == "..": // not representable as a URL path segment
		return errors.New("ProcessId must not be \".\" or \"..\"")
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) || utf8.RuneCountInString(id) > maxIDChars:
		return fmt.Errorf("ProcessId must be printable text of at most %d characters", maxIDChars)
	case m.MessageType != BeginProcess && m.MessageType != SaveDetails:
		return fmt.Errorf("MessageType must be BeginProcess or SaveDetails, got %.40q", m.MessageType)
	case m.ObjectNumber < 1 || m.ObjectNumber > maxPages:
		return fmt.Errorf("ObjectNumber must be a page from 1 to %d", maxPages)
	}
	return nil
}

// getEntityKey returns processID if it is valid in an entity key, and otherwise "#" and its hash. An id that contains
// "#" is always hashed, so the two forms cannot collide.
func getEntityKey(processID string) string {
	if len(processID) <= maxKeyBytes && utf8.ValidString(processID) &&
		!strings.ContainsFunc(processID, unicode.IsControl) &&
		!strings.Contains(processID, "#") {
		return processID
	}
	return fmt.Sprintf("#%x", feed.ComputeFingerprint(processID))
}
