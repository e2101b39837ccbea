package secret

import "strings"

// A hit is a line of a file that holds a secret.
type hit struct {
	Line int    // counted from 1
	Text string // the line, less the space around it
	Kind string // such as "GitHub token"
}

var (
	// A line of a key's body may be indented, quoted or commented out.
	keyBody = lazy(`^\W*(?:b["'])?[A-Za-z0-9+/]{40,}=*(?:\\[rn])*\W*$`)

	// An encrypted or PGP key has fields such as "Proc-Type: 4" and an empty line before its body.
	keyField = lazy(`^\W*(?:[A-Z][\w-]+: .*)?$`)
)

// mayBeKeyBody reports whether a line looks like part of a key. Only its file can tell, through inFile:
// the same line may belong to a certificate.
func mayBeKeyBody(line string) bool {
	return len(line) >= 40 && len(line) <= 4096 && keyBody().MatchString(line)
}

// inFile returns the secrets on the lines of a file that isNew selects. Unlike matchShape, it sees a new
// body under an old header. Each private key is one hit.
func inFile(content string, isNew func(line string) bool) []hit {
	var hits []hit
	inKey := false // Under the header of a key that has no hit yet.

	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(line)
		kind, found := matchShape(line)

		switch {
		case found && isNew(line):
			hits = append(hits, hit{Line: i + 1, Text: line, Kind: kind})
			inKey = false
		case found:
			inKey = kind == privateKey && !strings.Contains(line, "-----END")
		case inKey && mayBeKeyBody(line) && isNew(line):
			hits = append(hits, hit{Line: i + 1, Text: line, Kind: privateKey})
			inKey = false
		case inKey:
			inKey = mayBeKeyBody(line) || keyField().MatchString(line)
		}
	}
	return hits
}
