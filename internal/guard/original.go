package guard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"loopty/internal/project"
	"loopty/internal/text"
)

// An original is a file as it should be.
type original struct {
	Path string `json:"path"`
	Data []byte `json:"data"`
	// Link is set for a symbolic link, whose target holds Data.
	Link string `json:"link,omitempty"`
	// Absent is set where there should be no file.
	Absent bool `json:"absent,omitempty"`
	// TooLarge is set for a file that was not read. It is none of loopty's, and is left as it is.
	TooLarge bool `json:"too_large,omitempty"`
}

// largest is several times the size of any file that loopty reads or writes.
const largest = 4 * text.MaxFile

// originals are found by their paths.
type originals map[string]original

// readOriginal does not open a pipe or a device that has taken a file's place.
func readOriginal(path string) original {
	link, _ := os.Readlink(path)
	absent := original{Path: path, Link: link, Absent: true}

	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return absent
	}
	if info.Size() > largest {
		return original{Path: path, Link: link, TooLarge: true}
	}

	data, err := os.ReadFile(path)
	if err != nil {
		return absent
	}
	return original{Path: path, Data: data, Link: link}
}

func (all originals) has(path string) bool {
	_, known := all[path]
	return known
}

// forbidOthersIn marks the folders' files that are not known as ones that should not be there.
func (all originals) forbidOthersIn(folders ...string) {
	for _, path := range project.MarkdownIn(folders...) {
		if !all.has(path) {
			all[path] = original{Path: path, Absent: true}
		}
	}
}

// restore puts back every file that differs, having saved what it holds, and gives one warning for them all.
func (all originals) restore(r project.Run, warn func(format string, args ...any)) error {
	saveIn := filepath.Join(r.ChangedDir(), time.Now().Format(project.TimeLayout+".000"))
	var restored []string
	whereSaved := ""

	for _, path := range slices.Sorted(maps.Keys(all)) {
		want, now := all[path], readOriginal(path)
		isSame := now.Absent == want.Absent && !now.TooLarge && bytes.Equal(now.Data, want.Data)
		if isSame || want.TooLarge {
			continue
		}

		if !now.Absent {
			if err := saveCopy(path, freePath(saveIn, filepath.Base(path))); err != nil {
				return fmt.Errorf("saving the changed %s: %w", text.Relative(path), err)
			}
			whereSaved = "; the changed text is in " + text.Relative(saveIn)
		}
		if err := want.putBack(r.ChangedDir()); err != nil {
			return fmt.Errorf("restoring %s: %w", text.Relative(path), err)
		}
		restored = append(restored, text.Relative(path))
	}

	if len(restored) > 0 {
		warn("restored %s, changed during the run%s. To redirect a live run, use loopty steer",
			text.List(restored), whereSaved)
	}
	return nil
}

// saveCopy does not hold the file in memory, since an agent may have made it any size.
func saveCopy(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()

	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	saved, err := os.Create(to)
	if err != nil {
		return err
	}

	_, err = io.Copy(saved, source)
	return errors.Join(err, saved.Sync(), saved.Close())
}

// freePath numbers a name that is taken, since files of different folders are saved side by side.
func freePath(dir, name string) string {
	path := filepath.Join(dir, name)
	for n := 2; text.Exists(path); n++ {
		path = filepath.Join(dir, fmt.Sprintf("%d-%s", n, name))
	}
	return path
}

func (o original) putBack(aside string) error {
	if err := clearTheWay(o.Path, aside); err != nil {
		return err
	}
	if o.Absent {
		return os.RemoveAll(o.Path)
	}
	if o.Link == "" {
		return text.WriteFile(o.Path, o.Data)
	}

	if err := os.RemoveAll(o.Path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(o.Path), 0o777); err != nil {
		return err
	}
	if err := os.Symlink(o.Link, o.Path); err != nil {
		return err
	}
	return os.WriteFile(o.Path, o.Data, 0o666)
}

// clearTheWay moves aside a folder that stands in a file's place, or a file that stands in the place of its folders.
func clearTheWay(file, aside string) error {
	for path := file; path != filepath.Dir(path); path = filepath.Dir(path) {
		info, err := os.Stat(path)
		shouldBeFolder := path != file
		if err != nil || info.IsDir() == shouldBeFolder {
			continue
		}

		if err := os.MkdirAll(aside, 0o700); err != nil {
			return err
		}
		if err := os.Rename(path, filepath.Join(aside, fmt.Sprint(time.Now().UnixNano()))); err != nil {
			return err
		}
	}
	return nil
}
