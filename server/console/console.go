// Package console holds the pages of `tailrace serve`. They are plain modules that need no build, and use only its API.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var files embed.FS

// Handler serves the paths under /console/.
func Handler() http.Handler {
	static, _ := fs.Sub(files, "static") // the name is valid
	return http.StripPrefix("/console", http.FileServerFS(static))
}
