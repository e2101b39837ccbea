package sandbox

import (
	"fmt"
	"strings"

	"loopty/internal/proc"
)

// seatbelt is the sandbox of macOS. It has never been run there: only the profile that it writes is tested.
var seatbelt = tool{
	name:    "sandbox-exec",
	install: "add /usr/bin to PATH, where macOS keeps it",
	command: seatbeltCommand,
}

// In a profile the last rule that matches wins.
const seatbeltStart = `(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny appleevent-send)
`

var seatbeltRules = map[access]string{
	writable: "(allow file-read* file-write* (subpath %[1]s))\n",
	readOnly: "(deny file-write* (subpath %[1]s))\n",
	hidden:   "(deny file-read* file-write* (subpath %[1]s))\n(deny network-outbound (subpath %[1]s))\n",
}

var seatbeltEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func seatbeltCommand(rules []rule, temp string, _ proc.Cmd) (args []string, tempInside string) {
	var profile strings.Builder
	profile.WriteString(seatbeltStart)
	for _, r := range append(rules, rule{path: temp, access: writable}) {
		fmt.Fprintf(&profile, seatbeltRules[r.access], `"`+seatbeltEscapes.Replace(r.path)+`"`)
	}
	return []string{"-p", profile.String()}, temp
}
