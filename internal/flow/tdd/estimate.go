package tdd

import (
	"cmp"
	"fmt"
	"strings"

	"loopty/internal/stage"
	"loopty/internal/text"
)

// The flow's preferences among Claude's models.
const (
	strongModel = "sonnet"
	cheapModel  = "haiku"
)

// A spend is the model of each fresh agent.
type spend []string

// String counts spawns and units. A model of no known size is one unit.
func (s spend) String() string {
	tenths := 0
	for _, model := range s {
		switch {
		case strings.Contains(model, "haiku"):
			tenths += 2
		case strings.Contains(model, "opus"):
			tenths += 50
		default:
			tenths += 10
		}
	}
	return fmt.Sprintf("%s, %g units", text.Count(len(s), "spawn"), float64(tenths)/10)
}

func (o Options) lastReviewer() string {
	if o.Kind == Bugfix {
		return cheapModel
	}
	return strongModel
}

// Estimate says what a run without rejections takes. Before the plan, slices is 0.
func (o Options) Estimate(slices int) string {
	if slices == 0 && o.Kind != Bugfix {
		usual := map[Kind]int{Feature: 3, Product: 10}[o.Kind]
		return fmt.Sprintf("%s if the plan has %d slices", o.Estimate(usual), usual)
	}

	var s spend
	spawn := func(role stage.Role, model string) {
		if o.Model != nil {
			model = cmp.Or(o.Model(role), model)
		}
		s = append(s, model)
	}

	if o.Kind == Bugfix {
		spawn(stage.Red, strongModel)
	} else {
		spawn(stage.Plan, strongModel)
		spawn(stage.Review, cheapModel)
		for i := range slices {
			// The planner goes on to build the skeleton.
			if slice := (Slice{Number: i + 1}); !slice.isSkeleton(o.Kind) {
				spawn(stage.Red, strongModel)
			}
			spawn(stage.Review, cheapModel)
		}
		spawn(stage.Docs, cheapModel)
	}

	spawn(stage.Review, o.lastReviewer())
	return s.String()
}
