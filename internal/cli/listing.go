package cli

import (
	"fmt"
	"iter"
)

// tableRow is a row of a list. With --json the row itself is encoded, and otherwise its cells are printed.
type tableRow interface{ formatCells() []string }

// printList streams up to limit rows, or all if limit is 0, as a table or a JSON array. In place of an empty
// table, it prints emptyMessage to standard error.
func printList[R tableRow](
	s *session,
	rows iter.Seq2[R, error],
	limit uint,
	emptyMessage string,
	header ...string,
) error {
	var (
		rowCount uint
		hasMore  bool
		printErr error
	)
	t := newTable(header...)
	err := forEachRow(s, rows, func(row R) bool {
		if limit > 0 && rowCount == limit {
			hasMore = true
			return false
		}
		rowCount++
		if s.JSON {
			printErr = printElement(row, rowCount == 1)
		} else {
			printErr = t.addRow(row.formatCells()...)
		}
		return printErr == nil
	})
	switch {
	case err != nil:
		return err
	case printErr != nil:
		return printErr
	case s.JSON && rowCount == 0:
		err = printLines("[]")
	case s.JSON:
		err = printLines("\n]")
	case rowCount == 0:
		printNotice("%s", emptyMessage)
	default:
		err = t.flush()
	}
	if hasMore {
		printNotice("There are more than these %d. --limit 0 lists them all.", limit)
	}
	return err
}

func printElement(value any, isFirst bool) error {
	text, err := encodeJSON(value)
	if err != nil {
		return err
	}
	separator := ",\n"
	if isFirst {
		separator = "[\n"
	}
	_, err = fmt.Print(separator, "  ", escapeControls(text))
	return err
}

// filterMap converts each row, and drops those for which convert returns false. An error is passed on with
// the zero value, and ends the sequence.
func filterMap[A, B any](rows iter.Seq2[A, error], convert func(A) (B, bool)) iter.Seq2[B, error] {
	return func(yield func(B, error) bool) {
		for row, err := range rows {
			if err != nil {
				var zero B
				yield(zero, err)
				return
			}
			if converted, keep := convert(row); keep && !yield(converted, nil) {
				return
			}
		}
	}
}

// forEachRow calls visit for each row until it returns false. The response timer is stopped during visit,
// which can block on a pager.
func forEachRow[T any](s *session, rows iter.Seq2[T, error], visit func(T) bool) error {
	defer s.stopResponseTimer()
	for row, err := range rows {
		s.stopResponseTimer()
		if err != nil || !visit(row) {
			return err
		}
		s.startResponseTimer()
	}
	return nil
}
