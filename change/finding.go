package change

import "slices"

// Finding is a problem as JSON gives it.
type Finding struct {
	// Level is error or warning, and Part is where it lies, such as source or sink.
	Level    string   `json:"level"`
	Part     string   `json:"part,omitempty"`
	Kind     string   `json:"kind"`
	Cause    string   `json:"cause"`
	Tables   []string `json:"tables,omitempty"`
	SQL      []string `json:"sql,omitempty"`
	Advice   string   `json:"advice,omitempty"`
	RDS      string   `json:"rds,omitempty"`
	CloudSQL string   `json:"cloud_sql,omitempty"`
}

// Findings describes each problem once, although several checks may have run into it. It is never nil.
func (ps Problems) Findings(part string) []Finding {
	all := []Finding{}
	for _, err := range ps {
		p := ProblemOf(err)
		f := Finding{"error", part, p.Kind, p.Cause, Spelled(p.Tables), p.SQL, p.Advice, p.RDS, p.CloudSQL}
		if p.Warning {
			f.Level = "warning"
		}
		if !slices.ContainsFunc(all, func(other Finding) bool { return other.Cause == f.Cause }) {
			all = append(all, f)
		}
	}
	return all
}
