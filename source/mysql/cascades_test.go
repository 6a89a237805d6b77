package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/change"
)

func TestADictionaryWithOnlyTheNamesOfCascadesOpensAndWarns(t *testing.T) {
	l := &log{Source: &Source{config: Config{Cascades: true}}}
	known, err := l.decodeDictionary(change.Dictionary{
		headerKey:               []byte(`{"version":2}`),
		tablePrefix + "`d`.`t`": []byte(`{"database":"d","name":"t","columns":[{"name":"id","type":"int"}],"cascades":["t_ibfk_1"]}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	if p := l.checkCascades(known.Tables()); p == nil || len(p.Tables) != 1 {
		t.Errorf("the warning is %v", p)
	}
}
