package main

import (
	"errors"
	"os"
	"testing"
)

func TestTheChartShowsThePagesFigures(t *testing.T) {
	const page = "../docs/performance.md"
	text, readErr := os.ReadFile(page)
	want, drawErr := drawChart(string(text))
	got, err := os.ReadFile(chartPath(page))
	if err = errors.Join(readErr, drawErr, err); err != nil || string(got) != want {
		t.Errorf("the chart is out of date (%v): run go run ./bench -chart docs/performance.md", err)
	}
}
