package perdure

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Entity is a type of durable object with the state type S. Each key identifies one entity, which is created by
// its first operation, with the zero S, and runs one operation at a time.
type Entity[S any] struct{ decl *entityDeclaration }

type entityDeclaration struct {
	*declaration
	idPrefix      string // "@name@", with the name in lower case
	droppedFields []string

	mu  sync.Mutex
	ops []*declaration // lets StartWorker detect an operation without a handler
}

// NewEntity declares an entity. name is matched case-insensitively. Its handlers may be written in any language.
//
// Stored fields that S does not have are preserved, so that old and new workers can share an entity.
func NewEntity[S any](name string, options ...EntityOption) Entity[S] {
	d := &entityDeclaration{
		declaration: newDeclaration[S, None]("entity", name, nil),
		idPrefix:    protocol.EntityID(name, ""),
	}
	d.requireThat(!strings.Contains(name, "@"), "its name cannot hold an @")
	for _, option := range options {
		option(d)
	}
	for _, path := range d.droppedFields {
		d.recordError(payload.CheckDroppedField[S](path))
	}
	return Entity[S]{decl: d}
}

// EntityOption configures an entity's declaration: [DropFields].
type EntityOption func(*entityDeclaration)

// DropFields removes stored fields that the state type no longer has, from each entity at its next successful
// operation. By default they are preserved. A path is the dot-separated JSON names of a field's parents and of
// the field, such as "address.fax". Slices, maps and pointers add no path segment. Deploy it once no worker uses
// the field.
func DropFields(paths ...string) EntityOption {
	return func(d *entityDeclaration) { d.droppedFields = append(d.droppedFields, paths...) }
}

// Name returns the declared name.
func (e Entity[S]) Name() string { return e.decl.name }

// Key identifies one entity. key is any printable text, and is case-sensitive.
func (e Entity[S]) Key(key string) Key[S] {
	return Key[S]{entity: e.decl, id: e.decl.idPrefix + key}
}

// Delete returns the operation that deletes an entity's state. Every entity has it.
func (e Entity[S]) Delete() Op[S, None, None] {
	return Op[S, None, None]{entity: e.decl, decl: newDeclaration[None, None](operationKind, deleteOperation, nil)}
}

const deleteOperation = "delete"

func (d *entityDeclaration) addOp(op *declaration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ops = append(d.ops, op)
}

func (d *entityDeclaration) listOps() []*declaration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.ops)
}

// Key identifies one entity with the state type S. Create it with [Entity.Key]: a call with the zero value
// returns [ErrInvalid].
type Key[S any] struct {
	entity *entityDeclaration
	id     string
}

// AnyKey is a [Key] of any type.
type AnyKey interface {
	ID() string
	validateKey() error
}

// ID returns the entity's id in the protocol: @name@key, with the name in lower case.
func (k Key[S]) ID() string { return k.id }

// Key returns the text that was given to [Entity.Key].
func (k Key[S]) Key() string {
	_, key, _ := protocol.SplitEntityID(k.id)
	return key
}

// String returns Name@key, with the name as it was declared.
func (k Key[S]) String() string {
	if k.entity == nil {
		return ""
	}
	return k.entity.name + "@" + k.Key()
}

// MarshalJSON always fails, since a Key would decode as the zero value. Encode [Key.Key] instead.
func (k Key[S]) MarshalJSON() ([]byte, error) {
	return nil, errors.New("a perdure.Key cannot be part of a value: pass the key's text")
}

func (k Key[S]) validateKey() error {
	if k.entity == nil {
		return markInvalid(errors.New("the key did not come from Entity.Key"))
	}
	return cmp.Or(k.entity.err, markInvalid(protocol.CheckText("entity id", k.id)))
}
