package testserver

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os/exec"
	"path/filepath"
)

// DuckDB runs a query, as a second reader of CSV and Parquet. NULL is the text NULL.
func DuckDB(query string) ([][]string, error) {
	home, err := installed("duckdb")
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	command := exec.Command(filepath.Join(home, "bin", "duckdb"), "-init", "/dev/null", "-csv", "-noheader", "-nullvalue", "NULL", "-c",
		"set autoinstall_known_extensions = false; set autoload_known_extensions = false; "+query)
	command.Stderr, command.Env = &stderr, append(command.Environ(), "TZ=UTC")
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("duckdb: %w: %s", err, &stderr)
	}
	return csv.NewReader(bytes.NewReader(out)).ReadAll()
}
