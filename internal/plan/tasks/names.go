package tasks

// This file has the names by which the journal knows tasks and boxes.

import (
	"slices"

	"loopty/internal/check/secret"
	"loopty/internal/plan"
	"loopty/internal/text"
)

// nameOf returns a task's title as the journal has it.
func nameOf(title string) string { return text.Line(secret.Redact(title), 300) }

func namesOf(tasks []plan.Task) []string {
	var names []string
	for _, task := range tasks {
		names = append(names, nameOf(task.Title))
	}
	return names
}

// nameOfBox puts a step's task before it, since many tasks have a step such as "Run the tests".
func nameOfBox(b plan.Box) string {
	if b.Of == "" {
		return nameOf(b.Title)
	}
	return text.Line(nameOf(b.Of), 100) + " > " + nameOf(b.Title)
}

// boxesNamed returns the boxes that a name in the journal may stand for. Version 0.3 took every box for a task,
// so its journals name a step by its own title alone.
func boxesNamed(p plan.Plan, name string) []plan.Box {
	if exact := slices.DeleteFunc(p.Boxes(), func(b plan.Box) bool { return nameOfBox(b) != name }); len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(p.Boxes(), func(b plan.Box) bool { return nameOf(b.Title) != name })
}

func isDone(b plan.Box) bool { return b.Done }
