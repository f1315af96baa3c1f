package catalog

import (
	"cmp"
	"slices"
	"strings"
)

var relationColumns = []string{"c.oid", "n.nspname", "c.relname", "c.relkind", "case c.relkind when 'r' then 'table'…", "pg_get_userbyid(c.relowner)", "c2.relname", "pg_table_is_visible(c.oid)"}

var views = []*view{
	// \dt, \di, \dv, \ds and \d
	{pattern: shape("from pg_class c<joins><where> order by 1,2"), columns: relationColumns, rows: listRelations, constants: map[string]string{
		"case c.relpersistence…": "permanent", "am.amname": Null, "pg_size_pretty(…": Null, "obj_description(…": Null,
	}},
	// \dn
	{pattern: shape("from pg_namespace n<where> order by 1"), columns: []string{"n.nspname", "pg_get_userbyid(n.nspowner)"}, rows: listSchemas, constants: map[string]string{
		"array_to_string(n.nspacl…": Null, "case when array_length(n.nspacl…": Null, "obj_description(…": Null,
	}},
	// \du. Every client has the server's rights, so each sees one role: its own.
	{pattern: shape("from pg_roles r<where> order by 1"), columns: []string{"r.rolname"},
		rows: func(r *request) ([][]string, error) { return [][]string{{r.user}}, nil },
		constants: map[string]string{
			"r.rolsuper": "f", "r.rolinherit": "t", "r.rolcreaterole": "f", "r.rolcreatedb": "f", "r.rolcanlogin": "t", "r.rolconnlimit": "-1",
			"r.rolvaliduntil": Null, "array(select b.rolname…": "{}", "shobj_description(…": Null, "r.rolreplication": "f", "r.rolbypassrls": "f",
		}},
	// \l
	{pattern: shape("from pg_database d<joins><where> order by 1"), columns: databaseColumns, rows: listDatabases, constants: databaseConstants},
	{pattern: shape("from pg_database d join pg_tablespace t on d.dattablespace=t.oid<where> order by 1"), columns: databaseColumns, rows: listDatabases, constants: databaseConstants},

	// \d name finds the relation, and then asks about it by its OID.
	{pattern: shape("from pg_class c<joins><where> order by 2,3"), columns: relationColumns, rows: listRelations},
	{pattern: shape("from pg_class c left join pg_class tc on(c.reltoastrelid=tc.oid)left join pg_am am on(c.relam=am.oid)where c.oid=<oid>"),
		columns: []string{"c.relkind"},
		rows:    func(r *request) ([][]string, error) { return [][]string{{r.relation.kind}}, nil },
		// psql asks for checks, indexes and foreign keys only if these say that there may be some.
		constants: map[string]string{
			"c.relchecks": "1", "c.relhasindex": "t", "c.relhastriggers": "t", "c.relhasrules": "f", "c.relrowsecurity": "f",
			"c.relforcerowsecurity": "f", "c.relispartition": "f", "array_to_string(c.reloptions…": "", "c.reltablespace": "0",
			"case when c.reloftype=0…": "", "c.relpersistence": "p", "c.relreplident": "d", "am.amname": Null,
		}},
	{pattern: shape("from pg_attribute a where a.attrelid=<oid> and a.attnum>0 and not a.attisdropped order by a.attnum"),
		columns: []string{"a.attname", "format_type(a.atttypid,a.atttypmod)", "(select pg_get_expr(d.adbin…", "a.attnotnull", "a.attgenerated",
			"case when a.attnum<=…", "pg_get_indexdef(a.attrelid…"},
		rows: listColumns,
		constants: map[string]string{
			"(select c.collname…": Null, "a.attidentity": "", "a.attstorage": "p", "a.attcompression": "",
			"case when a.attstattarget…": Null, "col_description(…": Null,
		}},
	{pattern: shape("from pg_class c,pg_class c2,pg_index i left join pg_constraint con on(…)where c.oid=<oid> and c.oid=i.indrelid and i.indexrelid=c2.oid order by i.indisprimary desc,c2.relname"),
		columns:   []string{"c2.relname", "i.indisprimary", "i.indisunique", "pg_get_indexdef(i.indexrelid,0,true)"},
		rows:      listIndexes,
		constants: indexConstants},
	{pattern: shape("from pg_index i,pg_class c,pg_class c2,pg_am a where i.indexrelid=c.oid and c.oid=<oid> and c.relam=a.oid and i.indrelid=c2.oid"),
		columns: []string{"i.indisunique", "i.indisprimary", "c2.relname", "pg_get_expr(i.indpred…"},
		rows: func(r *request) ([][]string, error) {
			index := r.relation
			return [][]string{{flag(index.unique), flag(index.primary), index.table, cmp.Or(index.filter, Null)}}, nil
		},
		constants: indexConstants},
	{pattern: shape("from pg_constraint r where r.conrelid=<oid> and r.contype='c' order by 1"),
		columns: []string{"r.conname", "pg_get_constraintdef(r.oid,true)"}, rows: listChecks},
	{pattern: shape("from pg_constraint r where r.conrelid=<oid> and r.contype='f' and conparentid=0 order by conname"),
		columns: []string{"conname", "conrelid::regclass", "pg_get_constraintdef(r.oid,true)"},
		rows:    listForeignKeys(func(k *foreignKey) string { return k.table })},
	{pattern: shape("from pg_constraint c where confrelid in(select pg_partition_ancestors(<oid>)…)and contype='f' and conparentid=0 order by conname"),
		columns: []string{"conname", "conrelid::regclass", "pg_get_constraintdef(oid,true)"},
		rows:    listForeignKeys(func(k *foreignKey) string { return k.target })},
	{pattern: shape("select pg_get_viewdef(<oid>::oid,true)"), whole: true, columns: []string{"pg_get_viewdef(…"}, rows: showView},
	{pattern: shape("from pg_sequence where seqrelid=<oid>"),
		rows: func(*request) ([][]string, error) { return [][]string{nil}, nil },
		// A bit-reversed sequence has no start or step in PostgreSQL's sense.
		constants: map[string]string{
			"format_type(seqtypid,null)": "bigint", "seqstart": Null, "seqmin": "1", "seqmax": "9223372036854775807",
			"seqincrement": Null, "case when seqcycle…": "no", "seqcache": Null,
		}},

	// Spanner has no owned sequences, named NOT NULL constraints, policies,
	// statistics objects, publications, triggers, rules or inheritance.
	none("select quote_ident(nspname)…inner join pg_depend d on …objid=<oid> and d.deptype in(…"),
	none("select c.conname,a.attname,c.connoinherit,…where c.contype='n' and c.conrelid=<oid>::regclass order by a.attnum"),
	none("select pol.polname,…from pg_policy pol where pol.polrelid=<oid>…"),
	none("select oid,stxrelid::regclass,…from pg_statistic_ext where stxrelid=<oid>…"),
	none("select pubname…from pg_publication p …pg_relation_is_publishable(<oid>)…"),
	none("select t.tgname,…from pg_trigger t where t.tgrelid=<oid>…"),
	none("select r.rulename,…from pg_rewrite r where r.ev_class=<oid>…"),
	none("select c.oid::regclass…from pg_class c,pg_inherits i where c.oid=i.inh…=<oid>…"),
}

var (
	databaseColumns   = []string{"d.datname", "pg_get_userbyid(d.datdba)"}
	databaseConstants = map[string]string{
		"pg_encoding_to_char(d.encoding)": "UTF8", "d.datcollate": "C", "d.datctype": "C", "array_to_string(d.datacl…": Null,
		"case when array_length(d.datacl…": Null, "case when has_database_privilege(…": Null, "t.spcname": Null, "shobj_description(…": Null,
	}
	indexConstants = map[string]string{
		"i.indisclustered": "f", "i.indisvalid": "t", "i.indisreplident": "f", "pg_get_constraintdef(con.oid,true)": Null, "contype": Null,
		"condeferrable": "f", "condeferred": "f", "(not i.indimmediate)…": "f", "c2.reltablespace": "0", "a.amname": "btree",
	}
)

func none(pattern string) *view { return &view{pattern: shape(pattern), whole: true} }

func flag(b bool) string {
	if b {
		return "t"
	}
	return "f"
}

func listRelations(r *request) (rows [][]string, err error) {
	relations, err := loadRelations(r.ctx, r.source)
	for _, rel := range relations {
		kind := map[string]string{"r": "table", "v": "view", "i": "index", "S": "sequence"}[rel.kind]
		rows = append(rows, []string{rel.oid(), rel.schema, rel.name, rel.kind, kind, r.user, cmp.Or(rel.table, Null), flag(rel.schema == "public")})
	}
	return rows, err
}

func listSchemas(r *request) ([][]string, error) {
	return r.source.Strings(r.ctx, `select schema_name, $1::text from information_schema.schemata where schema_name not in `+systemSchemas+` order by 1`, r.user)
}

func listDatabases(r *request) (rows [][]string, err error) {
	ids, err := r.source.Databases(r.ctx)
	for _, id := range slices.Sorted(slices.Values(ids)) {
		rows = append(rows, []string{id, r.user})
	}
	return rows, err
}

func listColumns(r *request) (rows [][]string, err error) {
	rel := r.relation
	if rel.kind == "i" {
		columns, err := loadIndexColumns(r.ctx, r.source, rel.schema, rel.table)
		for _, c := range columns[rel.index] {
			rows = append(rows, []string{c.name, c.typ, Null, "f", "", map[bool]string{true: "yes", false: "no"}[c.key], quoted(c.name)})
		}
		return rows, err
	}
	columns, err := Columns(r.ctx, r.source, rel.schema, rel.name)
	for _, c := range columns {
		rows = append(rows, []string{c.Name, c.Type, cmp.Or(c.Default, Null), flag(c.NotNull), map[bool]string{true: "s"}[c.Generated], Null, Null})
	}
	return rows, err
}

func listIndexes(r *request) (rows [][]string, err error) {
	table := r.relation
	columns, err := loadIndexColumns(r.ctx, r.source, table.schema, table.name)
	for _, index := range r.relations {
		if index.schema != table.schema || index.table != table.name {
			continue
		}
		var keys, included []string
		for _, c := range columns[index.index] {
			switch name := quoted(c.name); {
			case !c.key:
				included = append(included, name)
			case c.descending:
				keys = append(keys, name+" DESC")
			default:
				keys = append(keys, name)
			}
		}
		definition := "CREATE INDEX " + quoted(index.name) + " ON " + qualified(table.schema, table.name) + " USING btree (" + strings.Join(keys, ", ") + ")"
		if len(included) > 0 {
			definition += " INCLUDE (" + strings.Join(included, ", ") + ")"
		}
		if index.filter != "" {
			definition += " WHERE " + index.filter
		}
		place := len(rows)
		if index.primary {
			place = 0
		}
		rows = slices.Insert(rows, place, []string{index.name, flag(index.primary), flag(index.unique), definition})
	}
	return rows, err
}

func listChecks(r *request) ([][]string, error) {
	return r.source.Strings(r.ctx, `
		select c.constraint_name, 'CHECK (' || c.check_clause || ')' from information_schema.check_constraints c
		join information_schema.table_constraints t on t.constraint_schema = c.constraint_schema and t.constraint_name = c.constraint_name
		where t.table_schema = $1 and t.table_name = $2 and c.constraint_name not like 'CK_IS_NOT_NULL_%' order by 1`, r.relation.schema, r.relation.name)
}

// listForeignKeys lists the keys that have the relation at one of their ends.
func listForeignKeys(end func(*foreignKey) string) func(*request) ([][]string, error) {
	return func(r *request) (rows [][]string, err error) {
		keys, err := loadForeignKeys(r.ctx, r.source)
		for _, k := range keys {
			if end(k) == qualified(r.relation.schema, r.relation.name) {
				rows = append(rows, []string{k.name, k.table, k.definition()})
			}
		}
		return rows, err
	}
}

func showView(r *request) ([][]string, error) {
	return r.source.Strings(r.ctx, `select view_definition from information_schema.views where table_schema = $1 and table_name = $2`, r.relation.schema, r.relation.name)
}
