package e2e

import (
	"fmt"
	"testing"
)

// chosenType is a value of the source's, and the type that a user has given its column in the target.
type chosenType struct{ from, literal, to string }

func TestVerifyReadsBackTheTypesThatAUserHasChosen(t *testing.T) {
	fromMySQL := []chosenType{
		{"bit(1)", "1", "boolean"}, {"bit(1)", "0", "boolean"}, {"tinyint(1)", "1", "boolean"}, {"bit(8)", "5", "varbit"}, {"year", "2020", "int"},
		{"datetime(3)", "'2020-01-02 03:04:05.678'", "timestamptz"}, {"datetime", "'2020-01-02'", "date"}, {"date", "'2020-01-02'", "timestamp"}, {"time(2)", "'03:04:05.67'", "time"},
		{"decimal(10,2)", "12", "bigint"}, {"decimal(30,2)", "1.5", "numeric(40,6)"}, {"decimal(30,2)", "1e20", "float8"}, {"decimal(10,6)", "0.00001", "real"},
		{"decimal(10,2)", "-1234.5", "money"}, {"int", "12", "money"}, {"bigint", "1000000000000000000", "float8"}, {"double", "1e20", "numeric"}, {"float", "0.1", "float8"},
		{"char(36)", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "uuid"}, {"varchar(9)", "'-70'", "int"}, {"json", `'{"b":1e20,"a":[1.0]}'`, "json"},
		{"enum('a','b')", "'b'", "char(3)"}, {"int", "5", "char(4)"}, {"blob", "'abc'", "text"}, {"text", "'abc'", "bytea"},
	}
	fromPostgres := []chosenType{
		{"bool", "true", "bit(1)"}, {"bool", "true", "varchar(5)"}, {"bool", "true", "decimal(3,1)"}, {"int", "5", "int(6) zerofill"}, {"int", "1073741824", "float"},
		{"numeric", "1.5", "decimal(20,6)"}, {"numeric(30,2)", "1e20", "double"}, {"numeric(3,1)", "0.1", "float"}, {"money", "1.5", "decimal(12,4)"},
		{"float4", "0.1", "double"}, {"float4", "0.1", "decimal(5,2)"}, {"jsonb", `'{"bb":1.50,"a":[1e20]}'`, "json"},
		{"timestamptz", "'2020-01-02 03:04:05+02'", "timestamp null"}, {"text", "'a'", "enum('a','b')"}, {"char(3)", "'a'", "char(3)"}, {"inet", "'10.0.0.1'", "char(45)"},
	}
	forEachPair(t, func(_ *testing.T, r *replica) {
		values := fromMySQL
		if r.db.isPostgres() {
			values = fromPostgres
		}
		var types, literals []string
		var columns string
		for i, v := range values {
			types, literals, columns = append(types, v.from), append(literals, v.literal), columns+fmt.Sprintf(", c%d %s", i, v.to)
		}
		r.target.exec("create table t (id int primary key" + columns + ")")
		verifyTypes(r, "select 1", types, literals)
	}, "mysql-postgres", "postgres-mysql")
}

func TestDatabaseMergesNoTextKeysThatAreOneNumber(t *testing.T) {
	forEachPair(t, func(_ *testing.T, r *replica) {
		r.target.exec("create table t (code int primary key, n int)")
		r.db.exec("create table t (code varchar(9) primary key, n int)", "insert into t values ('7', 1), ('0', 0)")
		r.matchesQuietly("t")
		r.db.exec("insert into t values ('007', 2)")
		r.attempt().exits(1, `cannot hold "007"`)
		r.target.has("select * from t", "0|0 7|1")
	}, "mysql-postgres", "postgres-mysql")
}
