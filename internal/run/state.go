package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v3"

	"loopty/internal/text"
)

// LoadState reads one of a run's private YAML files. One that is missing leaves the value as it is.
func LoadState(file string, value any) error {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	if err != nil {
		return err
	}

	if err := yaml.Unmarshal(data, value); err != nil {
		return fmt.Errorf("reading %s: %w", file, err)
	}

	return nil
}

// SaveState replaces such a file.
func SaveState(file string, value any) error {
	data, err := yaml.Marshal(value)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", file, err)
	}

	return text.WritePrivate(file, data)
}
