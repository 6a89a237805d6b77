// Package version says which Tailrace this is.
package version

import (
	"cmp"
	"runtime/debug"
)

const module = "github.com/tailrace-cdc/tailrace"

// release is set by the linker, in scripts/release and the Dockerfile.
var release string

// String returns the release's version, or else what Go recorded of the module, also in a program that embeds it.
func String() string {
	build, _ := debug.ReadBuildInfo()
	return cmp.Or(release, recorded(build), "(devel)")
}

func recorded(build *debug.BuildInfo) string {
	if build == nil {
		return ""
	}
	for _, m := range append(build.Deps, &build.Main) {
		if m.Path == module {
			return m.Version
		}
	}
	return ""
}
