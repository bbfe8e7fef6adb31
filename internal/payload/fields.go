package payload

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// structField is a field that encoding/json encodes, possibly promoted from an
// embedded struct.
type structField struct {
	fieldTag
	goType reflect.Type
	info   *typeInfo
	index  []int // for reflect.Value.FieldByIndex

	// pointerDepth is the length of the prefix of index that ends at the
	// innermost embedded pointer, or 0 without an embedded pointer.
	pointerDepth int
	// unsettable is true behind an embedded pointer to an unexported struct
	// type, which the decoder cannot allocate.
	unsettable bool
}

// fieldTag is the parsed `json` tag of a field.
type fieldTag struct {
	name          string
	hasName       bool
	embed         bool
	omitZero      bool
	quoted        bool // the `string` option
	caseSensitive bool
}

func parseFieldTag(field reflect.StructField) fieldTag {
	parts := strings.Split(field.Tag.Get("json"), ",")
	name, options := parts[0], parts[1:]
	if strings.ContainsAny(name, "\\'\"`") {
		// encoding/json reduces a malformed name to its leading identifier.
		name = name[:strings.IndexFunc(name, func(r rune) bool { return !isIdentifierRune(r) })]
		if first, _ := utf8.DecodeRuneInString(name); unicode.IsNumber(first) {
			name = ""
		}
	}
	tag := fieldTag{
		name:          name,
		hasName:       name != "",
		omitZero:      slices.Contains(options, "omitzero"),
		quoted:        slices.Contains(options, "string"),
		caseSensitive: slices.Contains(options, "case:strict") && !slices.Contains(options, "case:ignore"),
	}
	if !tag.hasName {
		tag.name = field.Name
		isEmbeddedStruct := field.Anonymous && stripUnnamedPointer(field.Type).Kind() == reflect.Struct
		tag.embed = isEmbeddedStruct || slices.Contains(options, "embed")
	}
	return tag
}

func stripUnnamedPointer(goType reflect.Type) reflect.Type {
	if goType.Kind() == reflect.Pointer && goType.Name() == "" {
		return goType.Elem()
	}
	return goType
}

// listStructFields returns the encoded fields of structType, shallowest first,
// and its fallback field, if any.
func listStructFields(structType reflect.Type) (fields []*structField, fallback *structField) {
	var candidates, fallbacks []*structField
	expanded := map[reflect.Type]bool{}
	for queue := []*structField{{goType: structType}}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		parentType := stripUnnamedPointer(parent.goType)
		isRepeated := expanded[parentType]
		expanded[parentType] = true
		for declared := range parentType.Fields() {
			if !isVisibleField(declared) {
				continue
			}
			field := &structField{
				fieldTag:     parseFieldTag(declared),
				goType:       declared.Type,
				index:        slices.Concat(parent.index, declared.Index),
				pointerDepth: parent.pointerDepth,
				unsettable:   parent.unsettable,
			}
			target := stripUnnamedPointer(declared.Type)
			switch {
			case field.embed && target.Kind() == reflect.Struct:
				if declared.Type.Kind() == reflect.Pointer {
					field.pointerDepth = len(field.index)
					field.unsettable = field.unsettable || !declared.IsExported()
				}
				if !isRepeated {
					queue = append(queue, field)
				}
			case field.embed && isFallbackType(target):
				fallbacks = append(fallbacks, field)
			case declared.IsExported() || !hasCustomMethods(target):
				candidates = append(candidates, field)
			}
		}
	}
	if len(fallbacks) == 1 || (len(fallbacks) > 1 && len(fallbacks[0].index) < len(fallbacks[1].index)) {
		fallback = fallbacks[0]
	}
	return removeShadowedFields(candidates), fallback
}

func isVisibleField(field reflect.StructField) bool {
	if field.Tag.Get("json") == "-" {
		return false
	}
	return field.IsExported() || (field.Anonymous && stripUnnamedPointer(field.Type).Kind() == reflect.Struct)
}

func isFallbackType(goType reflect.Type) bool {
	if goType.Kind() == reflect.Map {
		return goType.Key().Kind() == reflect.String && !hasCustomMethods(goType.Key())
	}
	return goType == rawMessageType
}

func hasCustomMethods(goType reflect.Type) bool {
	implements := reflect.PointerTo(goType).Implements
	return slices.ContainsFunc(marshalerTypes, implements) ||
		slices.ContainsFunc(jsonUnmarshalerTypes, implements) ||
		implements(textUnmarshalerType)
}

// removeShadowedFields keeps, for each name, the one field with the best rank:
// the shallowest, and at equal depth the one with a name in its tag. A tie
// removes all fields of that name.
func removeShadowedFields(candidates []*structField) []*structField {
	getRank := func(field *structField) int {
		if field.hasName {
			return 2 * len(field.index)
		}
		return 2*len(field.index) + 1
	}
	byName := map[string][]*structField{}
	for _, field := range candidates {
		byName[field.name] = append(byName[field.name], field)
	}
	return slices.DeleteFunc(candidates, func(field *structField) bool {
		return slices.ContainsFunc(byName[field.name], func(other *structField) bool {
			return other != field && getRank(other) <= getRank(field)
		})
	})
}

// nameIndex matches member names as encoding/json does: an exact match, or
// else the first name that is equal under Unicode case folding.
type nameIndex struct {
	exact  map[string]int
	folded map[string]int
}

func (n *nameIndex) addName(name string, index int, caseSensitive bool) {
	if n.exact == nil {
		n.exact = map[string]int{}
		n.folded = map[string]int{}
	}
	n.exact[name] = index
	if caseSensitive {
		return
	}
	folded := foldCase(name)
	if _, exists := n.folded[folded]; !exists {
		n.folded[folded] = index
	}
}

func (n *nameIndex) findName(name string) (index int, ok bool) {
	if index, ok = n.exact[name]; !ok && len(n.folded) > 0 {
		index, ok = n.folded[foldCase(name)]
	}
	return index, ok
}

// foldCase returns the same string for all names that strings.EqualFold equates.
func foldCase(name string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToUpper(r)
		}
		smallest := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			smallest = min(smallest, other)
		}
		return smallest
	}, name)
}
