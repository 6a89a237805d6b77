package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/change"
)

// catalogType is a type as the catalogue has it now.
type catalogType struct {
	OID  uint32
	Name string
	// Extension is the one that the type belongs to, if any.
	Extension string
	// Labels is not nil for an enum.
	Labels []string
	// Base, Modifier and NotNull describe a domain.
	Base     *catalogType
	Modifier int32
	NotNull  bool
	// Element and Delimiter describe an array.
	Element   *catalogType
	Delimiter byte
	// Scale is the number of decimal places in the database's currency.
	Scale int
}

// readType describes a column that the catalogue no longer has with this type. A type that has been dropped as well
// is known only by its text.
func (l *log) readType(ctx context.Context, c catalogColumn) (catalogColumn, error) {
	rows, err := query[struct{ Name string }](ctx, l, "read a column's type",
		`select format_type(oid, $2) from pg_type where oid = $1`, c.TypeOID, c.Modifier)
	if len(rows) == 0 {
		c.TypeName = unknownTypeName
		return c, err
	}
	c.TypeName = rows[0].Name
	err = l.readTypes(ctx, []*catalogColumn{&c})
	return c, err
}

// readTypes sets the Type of the columns that need one.
func (l *log) readTypes(ctx context.Context, columns []*catalogColumn) error {
	var oids []uint32
	for _, c := range columns {
		if _, builtin := builtinTypes[c.TypeOID]; !builtin || c.TypeOID == moneyOID {
			oids = append(oids, c.TypeOID)
		}
	}
	if len(oids) == 0 {
		return nil
	}
	slices.Sort(oids)
	rows, err := query[struct {
		OID, Base, Element         uint32
		Name, Extension, Delimiter string
		Labels                     []string
		Modifier                   int32
		NotNull                    bool
	}](ctx, l, "read the columns' types", `
		with recursive used(oid) as (
		  select unnest((select $1::oid[]))
		  union select (select case typtype when 'd' then typbasetype else typelem end from pg_type where oid = used.oid) from used)
		select t.oid, typbasetype, case when typlen = -1 and typsubscript = 'array_subscript_handler'::regproc then typelem else 0 end, typname,
		  coalesce((select (select extname from pg_extension where oid = refobjid) from pg_depend
		            where classid = 'pg_type'::regclass and objid = t.oid and deptype = 'e'), ''),
		  typdelim::text,
		  case when typtype = 'e' then array(select enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder) end,
		  typtypmod, typnotnull
		from used cross join lateral (select * from pg_type where oid = used.oid offset 0) t`, slices.Compact(oids))
	if err != nil {
		return err
	}
	types := make(map[uint32]*catalogType, len(rows))
	for _, r := range rows {
		types[r.OID] = &catalogType{OID: r.OID, Name: r.Name, Extension: r.Extension, Labels: r.Labels, Modifier: r.Modifier, NotNull: r.NotNull}
	}
	for _, r := range rows {
		t := types[r.OID]
		if t.Base, t.Element = types[r.Base], types[r.Element]; len(r.Delimiter) == 1 {
			t.Delimiter = r.Delimiter[0] // an array's is its element's
		}
	}
	for _, c := range columns {
		c.Type = types[c.TypeOID]
	}
	if money := types[moneyOID]; money != nil {
		money.Scale, err = l.currencyScale(ctx)
	}
	return err
}

// currencyScale asks where the database's own lc_monetary puts the point. Our sessions override that setting, so this
// takes a connection of its own, once.
func (l *log) currencyScale(ctx context.Context) (scale int, err error) {
	const key, doing = "currency scale", "read the currency's decimal places"
	l.catalogMu.Lock()
	defer l.catalogMu.Unlock()
	known := l.catalog.PgConn().CustomData()
	if scale, ok := known[key].(int); ok {
		return scale, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	config := l.conn.Copy()
	delete(config.RuntimeParams, "lc_monetary")
	if err := l.conn.SignIn(ctx, &config.Config); err != nil {
		return 0, err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return 0, l.explain(doing, err)
	}
	defer func() { _ = conn.Close(ctx) }()
	if err := conn.QueryRow(ctx, "select scale(0::money::numeric)").Scan(&scale); err != nil {
		return 0, l.explain(doing, err)
	}
	scale = min(scale, change.MaxScalarDigits)
	known[key] = scale
	return scale, nil
}
