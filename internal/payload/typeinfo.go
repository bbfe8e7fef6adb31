package payload

import (
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"reflect"
	"slices"
	"sync"
	"time"
)

var (
	anyType        = reflect.TypeFor[any]()
	timeType       = reflect.TypeFor[time.Time]()
	numberType     = reflect.TypeFor[json.Number]()
	rawMessageType = reflect.TypeFor[json.RawMessage]()

	unmarshalerFromType  = reflect.TypeFor[jsonv2.UnmarshalerFrom]()
	textUnmarshalerType  = reflect.TypeFor[encoding.TextUnmarshaler]()
	jsonUnmarshalerTypes = []reflect.Type{reflect.TypeFor[json.Unmarshaler](), unmarshalerFromType}
	marshalerTypes       = []reflect.Type{
		reflect.TypeFor[json.Marshaler](),
		reflect.TypeFor[jsonv2.MarshalerTo](),
		reflect.TypeFor[encoding.TextMarshaler](),
		reflect.TypeFor[encoding.TextAppender](),
	}
)

// typeInfo describes how encoding/json treats a Go type. The typeInfo of a
// recursive type is a cyclic graph. It is immutable once getTypeInfo returns it.
type typeInfo struct {
	goType reflect.Type
	kind   reflect.Kind

	key     *typeInfo // of a map
	element *typeInfo // of a pointer, slice, array or map

	fields     []*structField // of a struct, shallowest first
	fieldIndex nameIndex      // maps a member name to an index of fields
	fallback   *structField   // the `json:",embed"` field that receives all other members, or nil

	hasValueMarshaler  bool // the method set of the type has a marshal method
	hasMarshaler       bool // the method set of a pointer to the type has a marshal method
	hasJSONUnmarshaler bool
	hasTextUnmarshaler bool

	// Results that depend on the whole graph, computed on first use.
	checkAddressable   func() error
	checkUnaddressable func() error
	needsValueCheck    func() bool
	getDecodePlan      func() decodePlan
	getSchema          func() *schema
}

var typeInfoCache struct {
	buildMutex sync.Mutex
	byType     sync.Map // reflect.Type to *typeInfo
}

func getTypeInfo(goType reflect.Type) *typeInfo {
	if cached, ok := typeInfoCache.byType.Load(goType); ok {
		return cached.(*typeInfo)
	}
	typeInfoCache.buildMutex.Lock()
	defer typeInfoCache.buildMutex.Unlock()
	pending := map[reflect.Type]*typeInfo{}
	info := buildTypeInfo(goType, pending)
	for pendingType, pendingInfo := range pending {
		typeInfoCache.byType.Store(pendingType, pendingInfo)
	}
	return info
}

// buildTypeInfo adds goType and the types that it refers to to pending.
func buildTypeInfo(goType reflect.Type, pending map[reflect.Type]*typeInfo) *typeInfo {
	if cached, ok := typeInfoCache.byType.Load(goType); ok {
		return cached.(*typeInfo)
	}
	if info, ok := pending[goType]; ok {
		return info
	}
	info := &typeInfo{goType: goType, kind: goType.Kind()}
	pending[goType] = info
	info.checkAddressable = sync.OnceValue(func() error { return checkTypeGraph(info, true) })
	info.checkUnaddressable = sync.OnceValue(func() error { return checkTypeGraph(info, false) })
	info.needsValueCheck = sync.OnceValue(func() bool { return info.reachesType(isValueDependent) })
	info.getDecodePlan = sync.OnceValue(func() decodePlan { return buildDecodePlan(info) })
	info.getSchema = sync.OnceValue(func() *schema { return buildSchema(info) })

	if info.kind != reflect.Pointer && info.kind != reflect.Interface {
		pointerType := reflect.PointerTo(goType)
		info.hasValueMarshaler = slices.ContainsFunc(marshalerTypes, goType.Implements)
		info.hasMarshaler = slices.ContainsFunc(marshalerTypes, pointerType.Implements)
		info.hasJSONUnmarshaler = slices.ContainsFunc(jsonUnmarshalerTypes, pointerType.Implements)
		info.hasTextUnmarshaler = pointerType.Implements(textUnmarshalerType)
	}
	switch info.kind {
	case reflect.Map:
		info.key = buildTypeInfo(goType.Key(), pending)
		info.element = buildTypeInfo(goType.Elem(), pending)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		info.element = buildTypeInfo(goType.Elem(), pending)
	case reflect.Struct:
		info.fields, info.fallback = listStructFields(goType)
		for index, field := range info.fields {
			field.info = buildTypeInfo(field.goType, pending)
			info.fieldIndex.addName(field.name, index, field.caseSensitive)
		}
		if info.fallback != nil {
			info.fallback.info = buildTypeInfo(info.fallback.goType, pending)
		}
	}
	return info
}

// usesMarshaler reports whether encoding/json calls a marshal method. It calls
// a method with a pointer receiver only on an addressable value, which excludes
// map values and values in interfaces.
func (t *typeInfo) usesMarshaler(addressable bool) bool {
	return t.hasValueMarshaler || (addressable && t.hasMarshaler)
}

// findField returns the field that a member with this name decodes into, or nil.
func (t *typeInfo) findField(name string) *structField {
	if index, ok := t.fieldIndex.findName(name); ok {
		return t.fields[index]
	}
	return nil
}

// maxPointerDepth terminates dereferencePointers for `type P *P`.
const maxPointerDepth = 100

// dereferencePointers returns the first type behind t that is not a pointer.
func (t *typeInfo) dereferencePointers() *typeInfo {
	for depth := 0; t.kind == reflect.Pointer && depth < maxPointerDepth; depth++ {
		t = t.element
	}
	return t
}

// getFallbackElement returns the type of the members that the fallback field
// of struct t receives. t.fallback must not be nil.
func (t *typeInfo) getFallbackElement() *typeInfo {
	container := t.fallback.info.dereferencePointers()
	if container.kind == reflect.Map {
		return container.element
	}
	return container // a RawMessage holds raw members
}

// isByteSlice reports whether t is a slice that decodes from a base64 string.
func (t *typeInfo) isByteSlice() bool {
	return t.kind == reflect.Slice && t.element.kind == reflect.Uint8
}

// reachesType reports whether predicate holds for t or for a type inside t.
func (t *typeInfo) reachesType(predicate func(*typeInfo) bool) bool {
	visited := map[*typeInfo]bool{}
	stack := []*typeInfo{t}
	for len(stack) > 0 {
		current := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if current == nil || visited[current] {
			continue
		}
		if predicate(current) {
			return true
		}
		visited[current] = true
		stack = append(stack, current.element)
		for _, field := range current.fields {
			stack = append(stack, field.info)
		}
		if current.fallback != nil {
			stack = append(stack, current.fallback.info)
		}
	}
	return false
}
