package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// raceRow is a row of the throughput table: its source, load and sink, and the pairs for speed, CPU and memory.
var raceRow = regexp.MustCompile(`(?m)^\| (\w+)/(bulk|oltp)/(file|kafka) \| [\d,]+ \| (\S+) / (\S+) \| (\S+) / (\S+) \| (\S+) / (\S+) \|`)

func chartPath(page string) string { return strings.TrimSuffix(page, ".md") + ".svg" }

// writeChart draws the page's own figures, so that the two cannot disagree.
func writeChart(page string) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	chart, err := drawChart(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", page, err)
	}
	return os.WriteFile(chartPath(page), []byte(chart), 0o644) //nolint:gosec // It is documentation.
}

func drawChart(page string) (string, error) {
	const (
		left, top, panel, longest, rowHeight, bar = 190, 70, 230, 160, 34, 12
		ours, theirs                              = "#0b6bcb", "#a9b1ba"
	)
	rows := raceRow.FindAllStringSubmatch(page, -1)
	if rows == nil {
		return "", errors.New("it has no throughput table: paste in what scripts/bench prints")
	}
	var svg strings.Builder
	write := func(format string, arguments ...any) { fmt.Fprintf(&svg, format+"\n", arguments...) }
	label := func(x, y float64, attributes, text string) {
		write(`<text x="%.0f" y="%.0f"%s>%s</text>`, x, y, attributes, text)
	}
	box := func(x, y, width float64, colour string) {
		write(`<rect x="%.0f" y="%.0f" width="%.1f" height="%d" fill="%s"/>`, x, y, width, bar, colour)
	}
	write(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">`,
		left+3*panel, top+rowHeight*len(rows)+8)
	write(`<title>Tailrace and Debezium, draining the same backlog</title><rect width="100%%" height="100%%" fill="#fff"/>`)
	box(left, 14, bar, ours)
	label(left+18, 24, "", "Tailrace")
	box(left+90, 14, bar, theirs)
	label(left+108, 24, "", "Debezium, tuned")
	names := strings.NewReplacer("mysql", "MySQL", "mariadb", "MariaDB", "postgres", "PostgreSQL", "kafka", "Kafka", "file", "a file")
	for i, row := range rows {
		label(left-12, float64(top+i*rowHeight+17), ` text-anchor="end"`, names.Replace(row[1]+" "+row[2]+" to "+row[3]))
	}
	for p, title := range []string{"Events a second", "CPU seconds (less is better)", "Peak MB (less is better)"} {
		x, most := float64(left+p*panel), 0.0
		label(x, top-12, ` font-weight="bold"`, title)
		for _, row := range rows {
			most = max(most, unfigure(row[4+2*p]), unfigure(row[5+2*p]))
		}
		for i, row := range rows {
			for engine, colour := range []string{ours, theirs} {
				text, y := row[4+2*p+engine], float64(top+i*rowHeight+engine*(bar+1))
				width := longest * unfigure(text) / most
				box(x, y, width, colour)
				label(x+width+4, y+10, ` font-size="11"`, text)
			}
		}
	}
	write("</svg>")
	return svg.String(), nil
}

// unfigure undoes figure.
func unfigure(text string) float64 {
	x, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64) // What is unmeasured is 0.
	return x
}
