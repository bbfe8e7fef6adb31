package postgres

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultReadConnections = 8
	connectTimeout         = 5 * time.Second
)

const (
	hostAndPort = `(?:\[[\w:.%]*\]|[\pL\w.%-]*)(?::\d*)?`
	parameter   = `[\w.%-]+=[^@&=\s]*`
)

// unambiguousURL matches a URL in which the password's position is certain. In any other URL, part of the password
// could be parsed as the host or the database, and appear in an error.
var unambiguousURL = regexp.MustCompile(`^(?P<scheme>postgres(?:ql)?://)` +
	`(?:(?P<user>[^:@/?#\s]*)(?::[^@/?#\s]*)?(?P<at>@))?` +
	`(?P<hosts>(?:` + hostAndPort + `,)*` + hostAndPort + `)` +
	`(?P<database>/[^?@=\s]*)?(?:\?(?:` + parameter + `&)*(?:` + parameter + `)?)?$`)

var errMalformed = errors.New("the URL is not of the form postgres://user:password@host:port/database?name=value; " +
	"percent-encode any @ / ? # & = % or space inside a part, such as %40 for @")

// IsURL reports whether a store's location names a PostgreSQL database.
func IsURL(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Redact returns url without its password and parameters, for logs and errors. For a malformed URL it returns
// "postgres://...".
func Redact(url string) string {
	if !unambiguousURL.MatchString(url) {
		return "postgres://..."
	}
	return unambiguousURL.ReplaceAllString(url, "${scheme}${user}${at}${hosts}${database}")
}

func parseURL(location string) (*pgxpool.Config, error) {
	if decoded, err := url.PathUnescape(
		location,
	); err != nil || strings.ContainsRune(decoded, 0) ||
		!unambiguousURL.MatchString(location) {
		return nil, errMalformed
	}
	config, err := pgxpool.ParseConfig(location)
	if invalid, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		invalid.ConnString = Redact(location)
	}
	if err != nil {
		return nil, err
	}
	if !strings.Contains(location, "pool_max_conns=") {
		config.MaxConns = defaultReadConnections
	}
	config.PingTimeout = 2 * time.Second
	conn := config.ConnConfig
	conn.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // a pooler would lose named statements
	conn.ValidateConnect = requireWritable
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "perdure"
	}
	return config, nil
}

var errStandby = errors.New("the server is a standby or read-only; give the URL of the primary")

// requireWritable rejects a standby, even for reads, which could be stale there. If the URL has several hosts, this
// selects the primary.
func requireWritable(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, "SHOW transaction_read_only").ReadAll()
	if err == nil && string(results[0].Rows[0][0]) == "on" {
		return errStandby
	}
	return err
}
