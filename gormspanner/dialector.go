package gormspanner

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"
	"gorm.io/gorm/callbacks"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	_ "github.com/spandrel/spandrel" // registers the driver
	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
	"github.com/spandrel/spandrel/internal/sqltext"
)

// Config says which database to use. Set either DSN or Conn.
type Config struct {
	// DSN is a data source name, as package dsn describes.
	DSN string
	// Conn is a pool of the spandrel driver, such as a *sql.DB.
	Conn gorm.ConnPool
	// Dialect is the database's dialect. If it is zero, gorm.Open asks.
	Dialect dsn.Dialect
}

// Open returns the dialector for a data source name.
func Open(dataSourceName string) gorm.Dialector { return New(Config{DSN: dataSourceName}) }

// New returns the dialector for a configuration.
func New(config Config) gorm.Dialector { return &dialector{config: config} }

// longestName is where the PostgreSQL dialect cuts a name short.
const longestName = 63

type dialector struct {
	config  Config
	dialect dsn.Dialect
	// These record that the server has refused an ON CONFLICT clause that was
	// sound, with the primary key or an index as its target.
	refusedKey, refusedIndex atomic.Bool
	// uniqueKeys holds a []uniqueKey for each *schema.Schema.
	uniqueKeys sync.Map
}

// Name is the one that Google's dialector has, which custom types may test for.
func (d *dialector) Name() string { return "spanner" }

func (d *dialector) Initialize(db *gorm.DB) error {
	if err := d.connect(db); err != nil {
		return err
	}
	if naming, ok := db.NamingStrategy.(schema.NamingStrategy); ok && d.postgres() {
		if naming.IdentifierMaxLength == 0 || naming.IdentifierMaxLength > longestName {
			naming.IdentifierMaxLength = longestName
			db.NamingStrategy = naming
		}
	}

	config := &callbacks.Config{
		CreateClauses: []string{"INSERT", "VALUES", "ON CONFLICT", "RETURNING"},
		UpdateClauses: []string{"UPDATE", "SET", "WHERE", "RETURNING"},
		DeleteClauses: []string{"DELETE", "FROM", "WHERE", "RETURNING"},
	}
	callbacks.RegisterDefaultCallbacks(db, config)
	d.registerClauses(db.ClauseBuilders)

	// Replace announces itself to the logger, which is noise at every start.
	log := db.Logger
	db.Logger = logger.Discard
	defer func() { db.Logger = log }()
	byDefault := func(db *gorm.DB) bool { return !db.SkipDefaultTransaction } // as GORM registers it
	return errors.Join(
		db.Callback().Create().Match(byDefault).Replace("gorm:begin_transaction", beginOwn),
		db.Callback().Create().Replace("gorm:create", d.create(callbacks.Create(config))),
		db.Callback().Update().Replace("gorm:update", guardKeys(callbacks.Update(config))),
		db.Callback().Query().Replace("gorm:query", d.inKeyOrder(d.locking(callbacks.Query))),
		db.Callback().Row().Replace("gorm:row", d.locking(callbacks.RowQuery)),
	)
}

func (d *dialector) connect(db *gorm.DB) error {
	switch {
	case (d.config.DSN == "") == (d.config.Conn == nil):
		return errmap.New(errmap.ErrInvalid, "gormspanner.Config needs either a DSN or a Conn")
	case d.config.Conn != nil:
		db.ConnPool = d.config.Conn
	default:
		pool, err := sql.Open("spandrel", d.config.DSN)
		if err != nil {
			return err
		}
		db.ConnPool = pool
	}
	if d.dialect = d.config.Dialect; d.dialect != 0 {
		return nil
	}
	var name string
	if err := db.ConnPool.QueryRowContext(context.Background(), "SHOW database_dialect").Scan(&name); err != nil {
		return fmt.Errorf("finding the database's dialect: %w", err)
	}
	d.dialect = dsn.GoogleSQL
	if name == "POSTGRESQL" {
		d.dialect = dsn.PostgreSQL
	}
	return nil
}

func (d *dialector) postgres() bool { return d.dialect == dsn.PostgreSQL }

// pick returns the spelling of the database's dialect.
func (d *dialector) pick(googleSQL, postgreSQL string) string {
	if d.postgres() {
		return postgreSQL
	}
	return googleSQL
}

// fold returns a string that is equal for quoted names that mean the same.
func (d *dialector) fold(name string) string {
	if d.postgres() {
		return name[:min(len(name), longestName)]
	}
	return strings.ToLower(name)
}

func (d *dialector) quote(name string) string { return sqltext.QuoteName(name, d.dialect) }

// QuoteTo quotes each part of a dotted name. GORM lets a part come quoted already.
func (d *dialector) QuoteTo(w clause.Writer, name string) {
	for {
		part, rest, more := cutName(name)
		_, _ = w.WriteString(d.quote(part))
		if !more {
			return
		}
		_ = w.WriteByte('.')
		name = rest
	}
}

// cutName splits off the first part of a dotted name, without its quotes.
func cutName(name string) (part, rest string, more bool) {
	if len(name) > 2 && (name[0] == '`' || name[0] == '"') {
		part, rest, closed := strings.Cut(name[1:], name[:1])
		if closed && (rest == "" || rest[0] == '.') {
			return part, strings.TrimPrefix(rest, "."), rest != ""
		}
	}
	return strings.Cut(name, ".")
}

func (d *dialector) BindVarTo(w clause.Writer, _ *gorm.Statement, _ any) { _ = w.WriteByte('?') }

func (d *dialector) DefaultValueOf(*schema.Field) clause.Expression { return useDefault }

func (d *dialector) Explain(sql string, vars ...any) string {
	return logger.ExplainSQL(sql, nil, "'", vars...)
}

func (d *dialector) SavePoint(tx *gorm.DB, name string) error {
	return execText(tx, "SAVEPOINT "+d.quote(name))
}

func (d *dialector) RollbackTo(tx *gorm.DB, name string) error {
	return execText(tx, "ROLLBACK TO SAVEPOINT "+d.quote(name))
}

// execText runs SQL in which GORM must not look for placeholders.
func execText(db *gorm.DB, sql string) error {
	return db.Session(&gorm.Session{NewDB: true}).Exec("?", keyword(sql)).Error
}

var translations = map[*errmap.Kind]error{
	errmap.ErrDuplicateKey: gorm.ErrDuplicatedKey,
	errmap.ErrForeignKey:   gorm.ErrForeignKeyViolated,
	errmap.ErrCheck:        gorm.ErrCheckConstraintViolated,
}

// Translate adds GORM's error to the driver's, which names the table and the key.
// GORM calls it again at each level that an error passes.
func (d *dialector) Translate(err error) error {
	for kind, translation := range translations {
		if errors.Is(err, kind) && !errors.Is(err, translation) {
			return fmt.Errorf("%w: %w", translation, err)
		}
	}
	return err
}

// refused reports whether the server turned a statement down without running it.
func refused(err error) bool {
	return errors.Is(err, errmap.ErrSyntax) || errors.Is(err, errmap.ErrUnsupported) || errors.Is(err, errmap.ErrInvalid)
}
