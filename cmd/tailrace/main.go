// Command tailrace turns a database's log into change events.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	_ "time/tzdata" // A MySQL session's zone must mean the same on a machine without zone files.

	"github.com/alecthomas/kong"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/definition"
	"github.com/tailrace-cdc/tailrace/internal/secret"
	"github.com/tailrace-cdc/tailrace/internal/version"
)

// The exit codes besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

type commandLine struct {
	Version kong.VersionFlag `help:"Print the version."`

	Run          runCommand          `cmd:"" help:"Stream a database's changes to a sink."`
	Check        checkCommand        `cmd:"" help:"Report all that would go wrong with a feed, each with its fix. It changes nothing."`
	Status       statusCommand       `cmd:"" help:"Show a feed's position, lag and copies."`
	Recopy       recopyCommand       `cmd:"" help:"Ask a feed, running or stopped, to copy a table again."`
	Seek         seekCommand         `cmd:"" help:"Move a stopped feed to another place, or past one transaction, and say what that skips."`
	Verify       verifyCommand       `cmd:"" help:"Compare a database or Kafka sink with the source, and with --repair mend the difference."`
	Archive      archiveCommand      `cmd:"" help:"Keep a MySQL or MariaDB server's binary logs, with their schemas, in a folder or bucket."`
	Demo         demoCommand         `cmd:"" help:"Show the events of a small shop on a throwaway PostgreSQL."`
	Drop         dropCommand         `cmd:"" help:"Remove a feed's slot, publication and state."`
	Import       importCommand       `cmd:"" help:"Print a Debezium connector's configuration as a feed's YAML."`
	Shadow       shadowCommand       `cmd:"" help:"Run beside a Debezium connector, publish nothing, and report where the two differ."`
	Serve        serveCommand        `cmd:"" help:"Run many feeds, with Kafka Connect's REST API, a console and metrics."`
	DemoDatabase demoDatabaseCommand `cmd:"" hidden:""`
	Completion   completionCommand   `cmd:"" hidden:"" help:"Print a shell's completions."`
	Complete     completeCommand     `cmd:"" hidden:"" passthrough:""`
}

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(&console, nil)))
	if err := execute(os.Args[1:]); err != nil {
		lines := []string{err.Error()}
		if _, several := errors.AsType[definition.Errors](err); several {
			lines = strings.Split(lines[0], "\n")
		}
		for _, line := range lines {
			fmt.Fprintln(os.Stderr, "tailrace:", printable(line))
		}
		if errors.Is(err, change.ErrConfig) {
			os.Exit(exitUsage)
		}
		os.Exit(exitFailed)
	}
}

func execute(arguments []string) error {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stops...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A closed pipe must come back as an error, so that a throwaway feed can still clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	parser := newParser(ctx)
	if len(arguments) == 0 {
		parser.Stdout, parser.Exit = os.Stderr, func(int) { os.Exit(exitUsage) }
		arguments = []string{"--help"}
	}
	command, err := parser.Parse(arguments)
	if errors.Is(err, change.ErrConfig) { // from the feed's file
		return err
	} else if err != nil {
		// The parser quotes the argument that it stumbled over, which may be a URL.
		return change.Configf("%s: see tailrace --help", secret.MaskAll(err.Error(), arguments))
	}
	// From here on the heap is mostly reused buffers without pointers, so collecting often is cheap and letting it double is waste.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
	}
	return command.Run()
}

func newParser(ctx context.Context) *kong.Kong {
	return kong.Must(new(commandLine), kong.Name("tailrace"), kong.BindTo(ctx, (*context.Context)(nil)), kong.WithHyphenPrefixedParameters(true),
		kong.Vars{"version": "tailrace " + version.String(), "formats": listFormats(formats), "sources": listForms(sources), "sinks": listForms(sinks)},
		kong.Help(printHelp), kong.Description("Change data capture from PostgreSQL, MySQL and MariaDB.\n\nFor a shell's completions: tailrace completion bash|zsh|fish"))
}

// printHelp lists the options only when it is asked for help, since that takes longer than the rest of a start.
func printHelp(options kong.HelpOptions, line *kong.Context) error {
	if verb := line.Selected(); verb != nil && verb.Name == "run" {
		verb.Detail = optionsHelp()
	}
	return kong.DefaultHelpPrinter(options, line)
}
