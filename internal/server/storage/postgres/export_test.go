package postgres

// The sentinel errors that the external tests match.
var (
	ErrClosed        = errClosed
	ErrExists        = errExists
	ErrForeignSchema = errForeignSchema
	ErrStandby       = errStandby
)
