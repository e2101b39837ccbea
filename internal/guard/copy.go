package guard

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"

	"loopty/internal/project"
)

// The copy on disk has a line of JSON for each original. Of two lines for one path, the later counts.

func writeCopy(r project.Run, paths []string) error {
	var lines bytes.Buffer
	for _, path := range paths {
		if err := json.NewEncoder(&lines).Encode(readOriginal(path)); err != nil {
			return err
		}
	}
	return project.ReplaceState(r.GuardCopy(), lines.Bytes())
}

func appendToCopy(r project.Run, o original) error {
	f, err := os.OpenFile(r.GuardCopy(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = json.NewEncoder(f).Encode(o)
	return errors.Join(err, f.Close())
}

func readCopy(r project.Run) (originals, error) {
	f, err := os.Open(r.GuardCopy())
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()

	saved := originals{}
	decoder := json.NewDecoder(f)
	for {
		var o original
		err := decoder.Decode(&o)
		// A kill may have cut the last line short.
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return saved, nil
		}
		if err != nil {
			return nil, err
		}
		saved[o.Path] = o
	}
}
