package payload

import (
	"fmt"
	"reflect"
)

// CheckType returns an error if a value of T would silently arrive as zeros:
// T is or contains a struct that has no custom marshaler and encodes none of
// its fields because they are unexported. A marshal method with a pointer
// receiver does not count for a map value, because encoding/json does not call
// it there.
//
// CheckType accepts empty structs, fields tagged `json:"-"`, unexported fields
// beside exported ones, types of package sync, types of size zero, and
// interfaces, whose values [Encode] checks. The result is cached.
func CheckType[T any]() error {
	return getTypeInfo(reflect.TypeFor[T]()).checkAddressable()
}

type typeUsage struct {
	info        *typeInfo
	addressable bool
}

// typeChecker is the set of usages that the check has visited.
type typeChecker map[typeUsage]bool

func checkTypeGraph(info *typeInfo, addressable bool) error {
	if err := (typeChecker{}).checkUsage(info, addressable); err != nil {
		// The wrapper protects the cached error from prependSegment.
		return fmt.Errorf("%w", err)
	}
	return nil
}

func (c typeChecker) checkUsage(info *typeInfo, addressable bool) error {
	usage := typeUsage{info: info, addressable: addressable}
	if c[usage] || info.usesMarshaler(addressable) {
		return nil
	}
	c[usage] = true
	switch info.kind {
	case reflect.Pointer:
		return c.checkUsage(info.element, true)
	case reflect.Slice, reflect.Array, reflect.Map:
		elementAddressable := info.kind == reflect.Slice || (info.kind == reflect.Array && addressable)
		if err := c.checkUsage(info.element, elementAddressable); err != nil {
			return prependSegment("[]", err)
		}
	case reflect.Struct:
		return c.checkStruct(info, addressable)
	}
	return nil
}

func (c typeChecker) checkStruct(info *typeInfo, addressable bool) error {
	for _, field := range info.fields {
		if err := c.checkUsage(field.info, addressable || field.pointerDepth > 0); err != nil {
			return prependName(field.name, err)
		}
	}
	if info.fallback != nil {
		return c.checkUsage(info.fallback.info, addressable)
	}
	if len(info.fields) > 0 {
		return nil
	}
	fieldName := findUnexportedData(info.goType, map[reflect.Type]bool{})
	switch {
	case fieldName == "":
		return nil
	case info.hasMarshaler:
		return fmt.Errorf("type %s encodes as {} in a map or an interface because its marshal method has a pointer receiver; use *%[1]s", info.goType)
	default:
		return fmt.Errorf("type %s encodes as {} because field %s is unexported; export the field or implement json.Marshaler", info.goType, fieldName)
	}
}

// findUnexportedData returns the name of an unexported field that holds data in
// structType, which encodes no field. It returns "" if there is none, or if an
// exported field shows that the author has excluded the fields on purpose.
func findUnexportedData(structType reflect.Type, visited map[reflect.Type]bool) string {
	if visited[structType] || isStatelessType(structType) {
		return ""
	}
	visited[structType] = true
	var fieldName string
	for field := range structType.Fields() {
		target := stripUnnamedPointer(field.Type)
		switch {
		case field.Name == "_" || isStatelessType(target):
		case field.IsExported() && !field.Anonymous:
			return ""
		case fieldName != "" || field.Tag.Get("json") == "-":
		case field.Anonymous && target.Kind() == reflect.Struct:
			fieldName = findUnexportedData(target, visited)
		default:
			fieldName = field.Name
		}
	}
	return fieldName
}

func isStatelessType(goType reflect.Type) bool {
	return goType.Size() == 0 || goType.PkgPath() == "sync"
}
