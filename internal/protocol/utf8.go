package protocol

import (
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var errMalformed = errors.New("the message is not valid protobuf")

// textFields lists the fields of a message that are strings or can hold some. It is
// three times as fast to traverse as a descriptor.
type textFields struct {
	low  [64]*textField // by number
	high map[protowire.Number]*textField
}

type textField struct {
	name   protoreflect.FullName
	nested *textFields // nil for a string
}

var textFieldsCache sync.Map // by descriptor

// CheckStrings returns an error if data, an encoded message of this type, is malformed or has a string that is not UTF-8.
func CheckStrings(message protoreflect.MessageDescriptor, data []byte) error {
	return getTextFields(message).checkMessage(data)
}

func getTextFields(message protoreflect.MessageDescriptor) *textFields {
	cached, ok := textFieldsCache.Load(message)
	if !ok {
		cached, _ = textFieldsCache.LoadOrStore(message, listTextFields(message, map[protoreflect.FullName]*textFields{}))
	}
	return cached.(*textFields)
}

// listTextFields builds the list for message. visited ends the recursion for a message that contains itself.
func listTextFields(message protoreflect.MessageDescriptor, visited map[protoreflect.FullName]*textFields) *textFields {
	if list := visited[message.FullName()]; list != nil {
		return list
	}
	list := &textFields{high: map[protowire.Number]*textField{}}
	visited[message.FullName()] = list
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		entry := &textField{name: field.FullName()}
		if field.Kind() == protoreflect.MessageKind {
			entry.nested = listTextFields(field.Message(), visited)
		} else if field.Kind() != protoreflect.StringKind {
			continue
		}
		if number := field.Number(); int(number) < len(list.low) {
			list.low[number] = entry
		} else {
			list.high[number] = entry
		}
	}
	return list
}

func (t *textFields) findField(number protowire.Number) *textField {
	if int(number) < len(t.low) {
		return t.low[number]
	}
	return t.high[number]
}

// checkMessage rejects an encoded message with a string that is not UTF-8, which the generated decoders
// accept. Once stored, such a string would make other languages reject each page or stream that contains it.
func (t *textFields) checkMessage(data []byte) (err error) {
	for len(data) > 0 && err == nil {
		number, kind, n := protowire.ConsumeTag(data)
		if n < 0 {
			return errMalformed
		}
		data = data[n:]
		var value []byte
		field := t.findField(number)
		if field == nil {
			n = protowire.ConsumeFieldValue(number, kind, data)
		} else {
			value, n = protowire.ConsumeBytes(data)
		}
		switch {
		case n < 0 || (field != nil && kind != protowire.BytesType):
			return errMalformed
		case field == nil:
		case field.nested != nil:
			err = field.nested.checkMessage(value)
		case !utf8.Valid(value):
			err = fmt.Errorf("the field %s is not valid UTF-8", field.name)
		}
		data = data[n:]
	}
	return err
}
