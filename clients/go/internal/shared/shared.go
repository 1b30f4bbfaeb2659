// Package shared embeds the files that keyheat's libraries have in common. They are kept here because Go embeds
// only regular files of its own module. The Java build reads this folder, and fleet/store/fleet.lua links to it.
package shared

import (
	_ "embed"
	"strings"
)

// Script is the store's script.
//
//go:embed fleet.lua
var Script string

var (
	//go:embed commands.txt
	commands string
	//go:embed sensitive.txt
	sensitive string
)

// Commands maps each kind of command to lines of names.
func Commands() map[string][]string { return byKind(commands) }

// Sensitive maps each kind of pattern for sensitive names to regular expressions.
func Sensitive() map[string][]string { return byKind(sensitive) }

func byKind(text string) map[string][]string {
	lines := map[string][]string{}
	for line := range strings.Lines(text) {
		if kind, rest, ok := strings.Cut(strings.TrimSpace(line), " "); ok && kind != "#" {
			lines[kind] = append(lines[kind], rest)
		}
	}
	return lines
}
