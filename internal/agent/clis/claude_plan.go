package clis

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A claudeWindow is one of a subscription's allowances, such as that for five hours or for a week.
type claudeWindow struct {
	Utilization *float64 // the share that is used, from 0 to 1
	ResetsAt    int64    // in Unix seconds
}

func (w claudeWindow) reset() time.Time {
	if w.ResetsAt <= 0 {
		return time.Time{}
	}
	return time.Unix(w.ResetsAt, 0)
}

// A claudeRateLimit describes the window that matters most just now, and may list the others.
type claudeRateLimit struct {
	Status         string
	IsUsingOverage bool
	Utilization    *float64
	ResetsAt       int64
	UnifiedWindows map[string]claudeWindow
}

func readClaudePlan(p *process, limit claudeRateLimit) {
	main := claudeWindow{Utilization: limit.Utilization, ResetsAt: limit.ResetsAt}
	if limit.Status == "rejected" && !limit.IsUsingOverage {
		if reset := main.reset(); !reset.IsZero() {
			p.resetAt = reset
		}
		p.trouble = &Failure{Kind: Limit, Message: "usage limit reached", ResetAt: p.resetAt}
		return
	}

	if limit.IsUsingOverage {
		p.reply.Plan.Extra = true
		main.Utilization = new(1.0)
	}
	for _, window := range append(slices.Collect(maps.Values(limit.UnifiedWindows)), main) {
		if window.Utilization != nil {
			noteWindow(&p.reply.Plan, window, p.call.MaxUsage)
		}
	}
	p.stopAtUsageCap()
}

// noteWindow keeps the highest share. Of the windows that reach maxUsage it keeps the last to reset,
// since the run must wait for them all.
func noteWindow(plan *Plan, window claudeWindow, maxUsage float64) {
	share := *window.Utilization
	if plan.Share == nil || share > *plan.Share {
		plan.Share = &share
	}

	const rounding = 1e-9
	if maxUsage == 0 || share < maxUsage-rounding {
		return
	}
	if plan.Reached == nil || window.reset().After(plan.Reached.ResetAt) {
		message := fmt.Sprintf("%.0f%% of the plan's allowance is used, which reaches --max-usage", share*100)
		plan.Reached = &Failure{Kind: Limit, Message: message, ResetAt: window.reset()}
	}
}
