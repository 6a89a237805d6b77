package server

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/internal/version"
)

// debeziumVersion is the one whose output the connectors give.
const debeziumVersion = "3.7.1.Final"

type plugin struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`
	// required lists the properties that have no default.
	required []string
}

func plugins() []plugin {
	common := []string{"name", classKey, "topic.prefix", "database.hostname", "database.user"}
	return []plugin{
		{"io.debezium.connector.mariadb.MariaDbConnector", "source", debeziumVersion, common},
		{"io.debezium.connector.mysql.MySqlConnector", "source", debeziumVersion, common},
		{"io.debezium.connector.postgresql.PostgresConnector", "source", debeziumVersion, append(slices.Clip(common), "database.dbname")},
		{ownClass, "source", version.String(), []string{"name", classKey, "from"}},
	}
}

// findPlugin also takes a class without its package, and without the word Connector.
func findPlugin(name string) (plugin, bool) {
	for _, p := range plugins() {
		if short := p.Class[strings.LastIndex(p.Class, ".")+1:]; name == p.Class || name == short || name+"Connector" == short {
			return p, true
		}
	}
	return plugin{}, false
}

func (s *Server) listPlugins(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, plugins())
}

const propertyGroup = "Common"

func (p plugin) describe(key string, order int) map[string]any {
	kind := "STRING"
	if definition.IsSecret(key) {
		kind = "PASSWORD"
	}
	return map[string]any{
		"name": key, "type": kind, "required": slices.Contains(p.required, key), "default_value": nil, "importance": "HIGH", "documentation": "",
		"group": propertyGroup, "order": order, "width": "MEDIUM", "display_name": key, "dependents": []string{},
	}
}

func (s *Server) describePlugin(w http.ResponseWriter, r *http.Request) error {
	p, known := findPlugin(r.PathValue("plugin"))
	if !known {
		return refuse(http.StatusNotFound, "Unknown plugin %s.", r.PathValue("plugin"))
	}
	var keys []map[string]any
	for i, key := range p.required {
		keys = append(keys, p.describe(key, i+1))
	}
	return reply(w, http.StatusOK, keys)
}

func (s *Server) validate(w http.ResponseWriter, r *http.Request) error {
	var document map[string]any
	if err := readJSON(r, &document); err != nil {
		return err
	}
	config, err := definition.Flatten(unwrap(document))
	if err != nil {
		return change.Configf("%w", err)
	}
	p, known := findPlugin(r.PathValue("plugin"))
	switch included, _ := findPlugin(config[classKey]); {
	case config[classKey] == "":
		return change.Configf("Connector config contains no connector type: give %s", classKey)
	case included.Class != p.Class:
		return change.Configf("Included connector type %s does not match request type %s", config[classKey], r.PathValue("plugin"))
	case !known:
		return change.Configf("Failed to find any class that implements Connector and which name matches %s: /connector-plugins lists them", r.PathValue("plugin"))
	}
	e, _, err := s.prepare(candidate{name: cmp.Or(config["name"], "validation"), config: config})
	if err == nil {
		err = s.vet(r.Context(), e, true)
	}
	if err != nil && !errors.Is(err, change.ErrConfig) {
		return err
	}
	return reply(w, http.StatusOK, p.validation(config, err))
}

// validation describes the properties that are given, required or at fault.
func (p plugin) validation(config map[string]string, err error) map[string]any {
	faults, values, messages := propertyErrors(err), masked(config), map[string][]string{}
	if faults == nil && err != nil {
		faults = definition.Errors{{Property: classKey, Err: err}}
	}
	for _, key := range slices.Concat(sortedKeys(values), p.required) {
		messages[key] = []string{}
	}
	for _, fault := range faults {
		key, _ := definition.MaskProperty(fault.Property, "")
		messages[key] = append(messages[key], fault.Err.Error())
	}
	var configs []map[string]any
	for i, key := range sortedKeys(messages) {
		value := map[string]any{"name": key, "value": nil, "recommended_values": []string{}, "errors": messages[key], "visible": true}
		if given, has := values[key]; has {
			value["value"] = given
		}
		configs = append(configs, map[string]any{"definition": p.describe(key, i+1), "value": value})
	}
	return map[string]any{"name": p.Class, "error_count": len(faults), "groups": []string{propertyGroup}, "configs": configs}
}
