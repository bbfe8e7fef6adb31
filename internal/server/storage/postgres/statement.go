package postgres

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgtype"
)

// statement is SQL with typed binary arguments and binary results. It is not prepared, so it takes one round trip on
// any connection that a pooler selects.
type statement struct {
	sql    string
	types  []uint32
	values [][]byte
}

// argument is NULL if its value is nil.
type argument struct {
	oid   uint32
	value []byte
}

func newStatement(text string, arguments ...argument) statement {
	s := statement{sql: text, types: make([]uint32, len(arguments)), values: make([][]byte, len(arguments))}
	for i, a := range arguments {
		s.types[i], s.values[i] = a.oid, a.value
	}
	return s
}

func encodeText(s string) argument { return argument{oid: pgtype.TextOID, value: []byte(s)} }

func encodeBytea[T string | []byte](b T) argument {
	return argument{oid: pgtype.ByteaOID, value: append([]byte{}, b...)}
}

func encodeInteger(n int) argument {
	return argument{oid: pgtype.Int4OID, value: binary.BigEndian.AppendUint32(nil, uint32(n))}
}

func encodeBigint[T int64 | uint64](n T) argument {
	return argument{oid: pgtype.Int8OID, value: binary.BigEndian.AppendUint64(nil, uint64(n))}
}

func encodeBoolean(b bool) argument {
	if b {
		return argument{oid: pgtype.BoolOID, value: []byte{1}}
	}
	return argument{oid: pgtype.BoolOID, value: []byte{0}}
}

// arrayEncoder builds an array in the binary wire format, because pgx would allocate for each element. The zero value
// encodes NULL.
type arrayEncoder struct {
	length int
	data   []byte
}

// The header has the dimensions, a flag for NULLs, the elements' type, the length and the first index.
const arrayHeaderBytes = 5 * 4

func appendElement[T string | []byte](a *arrayEncoder, element T) {
	if a.data == nil {
		a.data = make([]byte, arrayHeaderBytes, 1024)
	}
	a.data = append(binary.BigEndian.AppendUint32(a.data, uint32(len(element))), element...)
	a.length++
}

func (a *arrayEncoder) appendInteger(n int) {
	var element [4]byte
	binary.BigEndian.PutUint32(element[:], uint32(n))
	appendElement(a, element[:])
}

func (a *arrayEncoder) toByteaArray() argument {
	return a.toArgument(pgtype.ByteaArrayOID, pgtype.ByteaOID)
}

func (a *arrayEncoder) toIntegerArray() argument {
	return a.toArgument(pgtype.Int4ArrayOID, pgtype.Int4OID)
}

func (a *arrayEncoder) toArgument(oid, elementOID uint32) argument {
	if a.data != nil {
		for i, field := range [...]uint32{1, 0, elementOID, uint32(a.length), 1} {
			binary.BigEndian.PutUint32(a.data[4*i:], field)
		}
	}
	return argument{oid: oid, value: a.data}
}

// encodeIntegers encodes numbers as integer[]. An empty slice is an empty array, not NULL.
func encodeIntegers(numbers []int) argument {
	a := arrayEncoder{data: make([]byte, arrayHeaderBytes)}
	for _, n := range numbers {
		a.appendInteger(n)
	}
	return a.toIntegerArray()
}
