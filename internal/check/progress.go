package check

// This file has what the checks that last for a whole run share.

// Progress is where such a check tells the user what it found.
type Progress interface {
	// Log writes a line of progress under a word, such as the check's name.
	Log(word, detail string)
	// Warn writes a warning.
	Warn(format string, args ...any)
}

// Trees lets a check run commands on other files than the present ones, in the run's own folder.
// That is the one place where the project's dependencies are sure to be.
type Trees interface {
	// Visit calls work, which may call show to put the files of any tree or commit in place.
	// Afterwards the present files are back. New files that the commands made stay, since a later one may need them.
	Visit(phase string, work func(show func(tree string) error) error) error
	// Identify names a tree's files outside .loopty/, so that committing the journal changes nothing.
	Identify(tree string) string
}
