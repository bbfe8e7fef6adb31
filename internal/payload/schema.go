package payload

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"reflect"
	"slices"
)

// maxSchemaLength is the length in bytes above which Validate ignores a schema.
const maxSchemaLength = 256 << 10

// Schema returns a description of the JSON that [Decode] accepts for T, as the
// input of [Validate]. The result is cached.
//
// The schema is a JSON array of nodes that refer to each other by index. Node 0
// describes T. For struct{ Tries int8 } it is
//
//	[{"k":"struct","f":[{"n":"Tries","t":1}]},{"k":"int","s":8}]
func Schema[T any]() string {
	return getTypeInfo(reflect.TypeFor[T]()).getSchema().text
}

// schemaKind is part of the protocol between workers and servers. A server
// accepts any value for a kind that it does not know, so a change to the
// meaning of a kind requires a new name. Every kind but kindUnsettable accepts
// null.
type schemaKind string

const (
	kindAny        schemaKind = "any"
	kindBool       schemaKind = "bool"
	kindInt        schemaKind = "int"
	kindUint       schemaKind = "uint"
	kindFloat      schemaKind = "float"
	kindNumber     schemaKind = "number" // json.Number
	kindString     schemaKind = "string"
	kindTime       schemaKind = "time"
	kindBytes      schemaKind = "bytes"
	kindSlice      schemaKind = "slice"
	kindArray      schemaKind = "array"
	kindMap        schemaKind = "map"
	kindStruct     schemaKind = "struct"
	kindNull       schemaKind = "null"       // a non-empty interface, channel, function or complex number
	kindUnsettable schemaKind = "unsettable" // see structField.unsettable
)

type schema struct {
	nodes []*schemaNode
	text  string
}

type schemaNode struct {
	Kind   schemaKind    `json:"k"`
	Size   int           `json:"s,omitzero"` // bits of a number, or length of an array
	Quoted bool          `json:"q,omitzero"` // the value is inside a JSON string
	Key    *int          `json:"y,omitzero"`
	Fields []schemaField `json:"f,omitzero"`
	// Element describes array elements, map values, or the members that the
	// fallback field of a struct receives. Nil accepts any value.
	Element *int `json:"e,omitzero"`

	fieldIndex nameIndex
	// customType is a type with an unmarshal method, which the validator calls
	// to locate an error of Decode. It is nil in a parsed schema.
	customType *typeInfo
}

type schemaField struct {
	Name          string `json:"n"`
	Type          int    `json:"t"`
	CaseSensitive bool   `json:"c,omitzero"`
}

// schemaUsage is a type together with the context that affects its decoding.
type schemaUsage struct {
	info   *typeInfo // nil for an unsettable field
	quoted bool
	isKey  bool
	// pointer is the declared pointer to a type with a JSON unmarshal method,
	// which does not pass null to that method.
	pointer *typeInfo
}

type schemaBuilder struct {
	nodes   []*schemaNode
	indexes map[schemaUsage]int
}

func buildSchema(root *typeInfo) *schema {
	builder := schemaBuilder{indexes: map[schemaUsage]int{}}
	builder.addNode(schemaUsage{info: root})
	// Marshal cannot fail: the nodes are acyclic, and these options allow invalid UTF-8.
	data, _ := jsonv2.Marshal(builder.nodes, json.DefaultOptionsV1())
	return &schema{nodes: builder.nodes, text: string(data)}
}

// addNode returns the index of the node for usage.
func (b *schemaBuilder) addNode(usage schemaUsage) int {
	declared := usage.info
	if declared != nil && declared.kind == reflect.Pointer {
		// The `string` option applies through one pointer only.
		usage.quoted = usage.quoted && declared.element.kind != reflect.Pointer
		usage.info = declared.dereferencePointers()
		if usage.info.hasJSONUnmarshaler {
			usage.pointer = declared
		}
	}
	if index, ok := b.indexes[usage]; ok {
		return index
	}
	index := len(b.nodes)
	node := &schemaNode{Kind: kindUnsettable}
	b.indexes[usage] = index
	b.nodes = append(b.nodes, node)
	if usage.info != nil {
		b.describeType(node, usage)
	}
	return index
}

func (b *schemaBuilder) describeType(node *schemaNode, usage schemaUsage) {
	info := usage.info
	switch {
	case info.goType == timeType:
		node.Kind = kindTime
	case info.goType == numberType && !usage.isKey:
		node.Kind = kindNumber
		node.Quoted = usage.quoted
	case info.hasJSONUnmarshaler && !usage.isKey: // encoding/json ignores UnmarshalJSON for a key
		node.Kind = kindAny
		node.customType = cmp.Or(usage.pointer, info)
	case info.hasTextUnmarshaler:
		node.Kind = kindString
		node.customType = info
	case info.kind == reflect.Struct:
		b.describeStruct(node, info)
	case info.element != nil && info.kind != reflect.Pointer:
		b.describeContainer(node, info)
	default:
		describeScalar(node, usage)
	}
}

func describeScalar(node *schemaNode, usage schemaUsage) {
	goType := usage.info.goType
	switch zero := reflect.Zero(goType); {
	case zero.CanInt():
		node.Kind = kindInt
	case zero.CanUint():
		node.Kind = kindUint
	case zero.CanFloat():
		node.Kind = kindFloat
	case goType.Kind() == reflect.Bool:
		node.Kind = kindBool
		node.Quoted = usage.quoted
		return
	case goType.Kind() == reflect.String:
		node.Kind = kindString
		node.Quoted = usage.quoted
		return
	case isEmptyInterface(goType):
		node.Kind = kindAny
		return
	default:
		node.Kind = kindNull
		return
	}
	node.Size = goType.Bits()
	node.Quoted = usage.quoted || usage.isKey
}

func (b *schemaBuilder) describeContainer(node *schemaNode, info *typeInfo) {
	switch {
	case info.kind == reflect.Map:
		node.Kind = kindMap
		node.Key = new(b.addNode(schemaUsage{info: info.key, isKey: true}))
	case info.kind == reflect.Array:
		node.Kind = kindArray
		node.Size = info.goType.Len()
	case info.isByteSlice():
		node.Kind = kindBytes
	default:
		node.Kind = kindSlice
	}
	node.Element = new(b.addNode(schemaUsage{info: info.element}))
}

func (b *schemaBuilder) describeStruct(node *schemaNode, info *typeInfo) {
	node.Kind = kindStruct
	node.fieldIndex = info.fieldIndex
	for _, field := range info.fields {
		usage := schemaUsage{info: field.info, quoted: field.quoted}
		if field.unsettable {
			usage = schemaUsage{}
		}
		node.Fields = append(node.Fields, schemaField{Name: field.name, Type: b.addNode(usage), CaseSensitive: field.caseSensitive})
	}
	if info.fallback != nil {
		node.Element = new(b.addNode(schemaUsage{info: info.getFallbackElement()}))
	}
}

var acceptAllSchema = &schema{nodes: []*schemaNode{{Kind: kindAny}}}

// parseSchema parses untrusted text in linear time. It returns acceptAllSchema
// if text is malformed or oversized.
func parseSchema(text string) *schema {
	var nodes []*schemaNode
	if len(text) > maxSchemaLength || jsonv2.Unmarshal([]byte(text), &nodes) != nil || len(nodes) == 0 {
		return acceptAllSchema
	}
	for _, node := range nodes {
		if node == nil || !node.isWellFormed(len(nodes)) {
			return acceptAllSchema
		}
		for index, field := range node.Fields {
			node.fieldIndex.addName(field.Name, index, field.CaseSensitive)
		}
	}
	return &schema{nodes: nodes}
}

func (n *schemaNode) isWellFormed(nodeCount int) bool {
	isOutOfRange := func(index *int) bool { return index != nil && (*index < 0 || *index >= nodeCount) }
	if isOutOfRange(n.Key) || isOutOfRange(n.Element) {
		return false
	}
	if slices.ContainsFunc(n.Fields, func(field schemaField) bool { return isOutOfRange(&field.Type) }) {
		return false
	}
	switch n.Kind {
	case kindInt, kindUint:
		return n.Size == 8 || n.Size == 16 || n.Size == 32 || n.Size == 64
	case kindFloat:
		return n.Size == 32 || n.Size == 64
	default:
		return n.Kind != "" && n.Size >= 0
	}
}
