package database

import (
	"errors"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/change"
)

// window is a run of deliveries that are applied together.
type window struct {
	deliveries []*change.Delivery
	changes    []rowChange
	size       int
	// whole says that the target should have every row that they change, and none that they insert.
	whole bool

	// script is nil until the window is compiled, with so much caution.
	script  *script
	caution caution
}

var spareWindows = sync.Pool{New: func() any { return new(window) }}

// rowChange is one row of a delivery.
type rowChange struct {
	delivery *change.Delivery
	plan     *plan
	index    int
}

func (w *window) add(d *change.Delivery, changes []rowChange) {
	w.deliveries, w.changes = append(w.deliveries, d), append(w.changes, changes...)
	w.size, w.whole = w.size+d.Batch.Size(), w.whole && d.Whole
}

// caution says how little is assumed of the target's rows.
type caution uint8

const (
	// trusting takes an inserted row for new, which allows the fastest statements.
	trusting caution = iota
	// upserting writes each row whether or not it is there.
	upserting
	// replacing deletes all the rows before it inserts any, so that they can exchange the values of a unique index.
	replacing
)

// waryWindows spares a recopy the cost of trying each window twice.
const waryWindows = 16

func (w *writer) compile(gathered *window) {
	if w.sink.config.Source.Kind == "" || w.wary.Load() > 0 {
		gathered.caution = upserting
	}
	gathered.script = compile(w.rows, gathered.changes, gathered.caution, gathered.whole)
}

func (w *writer) apply(oldest *window) error {
	if len(oldest.changes) == 0 {
		return nil
	}
	if oldest.script == nil {
		w.compile(oldest)
	}
	if w.wary.Load() > 0 {
		w.wary.Add(-1)
	}
	return w.applyPart(oldest.changes, oldest.script, oldest.caution, oldest.whole)
}

// applyPart meets a fault with more caution if that can help, and then by halving the changes.
func (w *writer) applyPart(changes []rowChange, compiled *script, level caution, whole bool) error {
	if compiled == nil {
		compiled = compile(w.rows, changes, level, whole)
	}
	err := w.attempt(compiled)
	cause, refused := errors.AsType[*fault](err)
	switch {
	case !refused:
		return err
	case cause.duplicate && level == trusting:
		w.wary.Store(waryWindows)
		return w.applyPart(changes, nil, upserting, whole)
	case cause.duplicate && level == upserting && len(changes) > 1:
		return w.applyPart(changes, nil, replacing, whole)
	case len(changes) == 1:
		return changes[0].delivery.Reject(change.Rejection{Row: changes[0].index + 1, Reason: cause.error})
	}
	half, level := len(changes)/2, min(level, upserting)
	if err := w.applyPart(changes[:half], nil, level, whole); err != nil {
		return err
	}
	return w.applyPart(changes[half:], nil, level, whole)
}

// attempt leaves nothing of a script that meets a fault.
func (w *writer) attempt(compiled *script) error {
	defer compiled.release()
	if compiled.fault != nil {
		return compiled.fault
	}
	var strayed []*table
	err := w.undoingFaults(func() error {
		for _, s := range compiled.statements {
			found, err := w.run(s)
			if cause, refused := errors.AsType[*fault](err); refused && cause.duplicate && s.unheardOf {
				w.reportDrift(s.table, "already has a row that the source has inserted, or its value in a unique index")
			}
			switch {
			case err != nil:
				return err
			case found >= s.expected:
			case s.onMiss == refuse:
				return faultf("%s: the row is new to the target and the log lacks some of its columns: use --with unlogged=lookup, or have the source log whole rows", s.doing)
			case s.onMiss == retry:
				w.reportDrift(s.table, lacksRow)
				return &fault{error: errors.New(lacksRow), duplicate: true}
			case compiled.whole:
				strayed = append(strayed, s.table)
			}
		}
		return nil
	})
	for _, t := range strayed {
		w.reportDrift(t, lacksRow)
	}
	return err
}

const lacksRow = "lacks a row that the source has changed"

// undoingFaults runs a job in the transaction, and takes it back if it ends in a fault.
func (w *writer) undoingFaults(job func() error) error {
	const doing = "write to the target"
	if err := execute(w.life, w.rows, doing, w.beginning()+"SAVEPOINT attempt"); err != nil {
		return err
	}
	end, cause := "RELEASE SAVEPOINT attempt", job()
	if isFault(cause) {
		if end = "ROLLBACK TO SAVEPOINT attempt; " + end; w.ddl != w.rows { // MySQL does not take back a setting
			_, off := w.rows.cascading()
			end += "; " + off
		}
	} else if cause != nil {
		return cause
	}
	if err := execute(w.life, w.rows, doing, end); err != nil {
		return err
	}
	return cause
}

// reportDrift warns of each table once a minute at most.
func (w *writer) reportDrift(t *table, how string) {
	if time.Since(w.warned[t]) > time.Minute {
		w.warned[t] = time.Now()
		w.sink.config.Logger.Warn("the target "+how+": `tailrace verify --repair` finds and mends such rows", "table", t.name)
	}
}
