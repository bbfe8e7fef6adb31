package query

import (
	"encoding/base64"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// Well inside the 4 MiB that the Python SDK can receive.
	maxPageBytes = 2 << 20
	// A page ends, however short, once a filter has examined this many records.
	maxExaminedRecords = 5000
)

func clampPageSize(requested int32) int {
	if requested <= 0 {
		return defaultPageSize
	}
	return min(int(requested), maxPageSize)
}

// encodeToken returns a continuation token. position is the end of the last key that a page covered.
func encodeToken(position string) protocol.Payload {
	return protocol.Optional(base64.RawURLEncoding.EncodeToString([]byte(position)))
}

func decodeToken(token string) (position string, err error) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return "", protocol.NewError(protocol.CodeInvalidArgument, "the continuation token was not made by this server")
	}
	return string(data), nil
}

// scanPage returns the page of the keys under prefix that token names, and the next page's token, or "".
func (v View) scanPage(prefix, token string) (rows []kv.Row, nextToken string, err error) {
	position, err := decodeToken(token)
	if err != nil {
		return nil, "", err
	}
	rest := kv.PrefixRange(prefix)
	if position != "" {
		rest.Start = kv.NextKey(prefix + position)
	}
	rows, complete := v.db.Scan(rest, kv.Limit{Rows: defaultPageSize, Bytes: maxPageBytes})
	if !complete {
		nextToken = encodeToken(rows[len(rows)-1].Key[len(prefix):]).GetValue()
	}
	return rows, nextToken, nil
}

// page collects rows up to maxRows and maxPageBytes, and always one.
type page[R protocol.Record] struct {
	rows    []R
	maxRows int
	bytes   int
}

// addRow reports false if row belongs to the next page.
func (p *page[R]) addRow(row R) bool {
	p.bytes += row.SizeVT()
	if len(p.rows) > 0 && (len(p.rows) == p.maxRows || p.bytes > maxPageBytes) {
		return false
	}
	p.rows = append(p.rows, row)
	return true
}

// idScan selects the records of a table whose ids start with idPrefix and sort after position.
type idScan struct {
	table                   kv.Table
	hub, idPrefix, position string
}

// scanByID visits records in order until visit leaves one for the next page, and returns that page's token,
// or nil. It decodes each batch of records before it visits them, so that decode can request prefetches.
func (v View) scanByID[T any](scan idScan, decode func(kv.Ref, []byte) T, visit func(T) bool) protocol.Payload {
	hubPrefix := scan.table.Prefix(scan.hub)
	rest := kv.PrefixRange(hubPrefix + scan.idPrefix)
	position := scan.position
	for examinedCount := 0; ; {
		if position != "" {
			rest.Start = max(rest.Start, kv.NextKey(scan.table.Key(kv.Ref{Hub: scan.hub, ID: position})))
		}
		rows, complete := v.db.Scan(rest, kv.Limit{Rows: defaultPageSize + 1, Bytes: maxPageBytes})
		ids := make([]string, len(rows))
		decoded := make([]T, len(rows))
		for i, row := range rows {
			ids[i] = row.Key[len(hubPrefix) : len(row.Key)-1]
			decoded[i] = decode(kv.Ref{Hub: scan.hub, ID: ids[i]}, row.Value)
		}
		for i, record := range decoded {
			if examinedCount++; examinedCount > maxExaminedRecords || !visit(record) {
				return encodeToken(position)
			}
			position = ids[i]
		}
		if complete {
			return nil
		}
	}
}
