// Package definition is a feed as users write it down: as flags, as YAML, or as a Debezium connector's configuration.
package definition

// Feed has a field for each flag of `tailrace run`.
type Feed struct {
	From, To, Name string
	Tables         []string
	Format         string
	// With holds KEY=VALUE options, in order.
	With                []string
	Start, Until, State string
}
