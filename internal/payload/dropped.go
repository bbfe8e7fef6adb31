package payload

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// CheckDroppedField checks one of the droppedFields of [LoadState].
//
// path is a sequence of JSON names with dots between them, such as "legacy" or
// "items.discount". Slices, arrays, pointers and map values have no segment.
// Names match as in encoding/json, which ignores case. It is an error if a
// segment is empty or contains an index, if the parent is not a struct in S, or
// if that struct still has the field.
func CheckDroppedField[S any](path string) error {
	_, err := parseDroppedPath(path, getTypeInfo(reflect.TypeFor[S]()))
	return err
}

func parseDroppedPath(path string, root *typeInfo) ([]string, error) {
	segments := strings.Split(path, ".")
	if err := checkDroppedSegments(segments, root); err != nil {
		return nil, fmt.Errorf("dropped field %q: %w", truncateText(path, maxPathLength), err)
	}
	return segments, nil
}

func checkDroppedSegments(segments []string, info *typeInfo) error {
	for index, segment := range segments {
		if segment == "" || segment == "*" || strings.ContainsAny(segment, "[]") || strings.TrimSpace(segment) != segment {
			return fmt.Errorf(`segment %d is %s; expected JSON names separated by dots, such as "items.discount"`, index+1, quoteExcerpt(segment))
		}
	}
	for index, segment := range segments {
		parent := findStructType(info)
		if parent == nil {
			return fmt.Errorf("the parent of %s has type %s, which does not encode as a struct", quoteExcerpt(segment), info.goType)
		}
		field := parent.findField(segment)
		switch isLast := index == len(segments)-1; {
		case !isLast && field == nil:
			return fmt.Errorf("type %s has no field %s", parent.goType, quoteExcerpt(segment))
		case !isLast:
			info = field.info
		case field != nil:
			return fmt.Errorf("type %s still has the field %q", parent.goType, field.name)
		case parent.fallback != nil:
			return fmt.Errorf("type %s keeps all members in its embedded field %s", parent.goType, parent.fallback.name)
		}
	}
	return nil
}

// findStructType returns the struct behind the pointers and containers of info,
// or nil if there is none or if it encodes as a string.
func findStructType(info *typeInfo) *typeInfo {
	for depth := 0; info.element != nil && depth < maxPointerDepth; depth++ {
		info = info.element
	}
	if info.kind != reflect.Struct || info.hasTextUnmarshaler {
		return nil
	}
	return info
}

// removeDroppedFields returns text without the members at paths. All other
// bytes stay as they are.
func removeDroppedFields(text string, paths [][]string, info *typeInfo) string {
	if len(paths) == 0 {
		return text
	}
	root := parseTree(text)
	for _, segments := range paths {
		excludeMembers(root, segments, info)
	}
	if !root.modified {
		return text
	}
	output := append(make([]byte, 0, len(text)), text[:root.start]...)
	output = appendRetainedText(output, text, root)
	return string(output) + text[root.end:]
}

// excludeMembers marks the members at segments as excluded, and their ancestors
// as modified.
func excludeMembers(node *jsonNode, segments []string, info *typeInfo) {
	info = info.dereferencePointers()
	for _, child := range node.children {
		switch {
		case info.element != nil:
			excludeMembers(child, segments, info.element)
		case info.kind != reflect.Struct || !node.isObject():
			return
		case len(segments) == 1:
			child.excluded = child.excluded || (strings.EqualFold(child.name, segments[0]) && info.findField(child.name) == nil)
		default:
			if field := info.findField(segments[0]); field == info.findField(child.name) {
				excludeMembers(child, segments[1:], field.info)
			}
		}
	}
	node.modified = slices.ContainsFunc(node.children, func(child *jsonNode) bool { return child.modified || child.excluded })
}

// appendRetainedText appends the part of text that node spans, without the
// excluded members and their separators.
func appendRetainedText(output []byte, text string, node *jsonNode) []byte {
	if !node.modified {
		return append(output, text[node.start:node.end]...)
	}
	output = append(output, text[node.start:node.children[0].start]...)
	needsSeparator := false
	for index, child := range node.children {
		if child.excluded {
			continue
		}
		if needsSeparator {
			output = append(output, text[node.children[index-1].end:child.start]...)
		}
		output = appendRetainedText(output, text, child)
		needsSeparator = true
	}
	return append(output, text[node.children[len(node.children)-1].end:node.end]...)
}
