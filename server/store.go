package server

import (
	"context"
	"net/http"
)

// Store keeps the feeds' definitions, and decides which of them this node runs.
type Store interface {
	// Run calls the node's Assign once the entries are loaded, and again after each change, until ctx ends. It then assigns
	// nothing, waits for the feeds to stop, and returns nil.
	Run(ctx context.Context, node Node) error
	// Entries returns them all, ordered by name. Nobody changes an Entry's map or bytes.
	Entries() []Entry
	Entry(name string) (Entry, bool)
	// Update durably replaces an entry with what edit makes of it, unless edit fails. Nil stands for no entry, both ways.
	// Edit may be called again if the entry changes meanwhile. Entry shows the result once Update has returned.
	Update(ctx context.Context, name string, edit func(old *Entry) (*Entry, error)) error
	// Status returns what the node that has the feed last said of it.
	Status(name string) (Status, bool)
	// Elsewhere returns a proxy to the node that has the feed, or nil unless that is another.
	Elsewhere(name string) http.Handler
}

// Node runs feeds for a Store.
type Node interface {
	// Assign makes these the node's feeds, paused ones included. It does not block: wait does, until the feeds that the node
	// has lost have saved their checkpoints and stopped, or have been given up for hung.
	Assign(entries []Entry) (wait func())
	// Status describes one of the node's feeds as it is now.
	Status(name string) (Status, bool)
}

// Entry is one feed's definition, secrets included, and what is wanted of it.
type Entry struct {
	Name string `json:"name"`
	// Config holds a connector's properties, or a feed's keys and options.
	Config map[string]string `json:"config"`
	// File, unless it is empty, names the operator's file that defines the feed. Text is then its last content that could be
	// read, of which Config is only a view, and Fault says what is wrong with a later one.
	File  string `json:"file,omitempty"`
	Text  []byte `json:"text,omitempty"`
	Fault string `json:"fault,omitempty"`
	// Wanted is Running, Paused or Stopped.
	Wanted State `json:"wanted"`
	// Revision changes whenever the feed must start again.
	Revision int64 `json:"revision"`
}
