package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"loopty/internal/proc"
)

// seatbelt is the sandbox of macOS. It has never been run there: only the profile that it writes is tested.
var seatbelt = tool{
	name:    "sandbox-exec",
	install: "add /usr/bin to PATH, where macOS keeps it",
	wrap:    seatbeltWrap,
}

// In a profile the last rule that matches wins.
//
// No private folder can stand in for the system's temporary ones, so those are open: zsh keeps here-documents
// in /tmp, Apple's tools ignore TMPDIR, and a folder below the usual one leaves no room for a socket's name.
const seatbeltStart = `(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev") (subpath "/private/tmp") (subpath "/private/var/folders"))
(deny appleevent-send)
`

// The keychain cannot be closed, since Claude Code has its login there. The programs that fetch a forge's token
// from it are not run, unless the user gave that login back.
const seatbeltNoForgeLogin = `(deny process-exec (regex #"/(gh|git-credential-(osxkeychain|manager))$"))
`

var seatbeltRules = map[access]string{
	writable:  "(allow file-read* file-write* (subpath %[1]s))\n",
	readOnly:  "(deny file-write* (subpath %[1]s))\n",
	indexOnly: "(deny file-write* (subpath %[1]s))\n(allow file-write* (literal %[2]s) (literal %[3]s))\n",
	hidden:    "(deny file-read* file-write* (subpath %[1]s))\n(deny network-outbound (subpath %[1]s))\n",
}

var seatbeltEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func seatbeltWrap(b *Box, rules []rule, c proc.Cmd) proc.Cmd {
	var profile strings.Builder
	profile.WriteString(seatbeltStart)
	if !b.hasForgeLogin {
		profile.WriteString(seatbeltNoForgeLogin)
	}

	quote := func(path string) string { return `"` + seatbeltEscapes.Replace(path) + `"` }
	for _, r := range append(rulesFor(writable, os.TempDir()), rules...) {
		index := filepath.Join(r.path, "index")
		fmt.Fprintf(&profile, seatbeltRules[r.access], quote(r.path), quote(index), quote(index+".lock"))
	}

	c.Args = append([]string{b.program, "-p", profile.String()}, c.Args...)
	return c
}
