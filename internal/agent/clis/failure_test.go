package clis

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestClassify(t *testing.T) {
	for want, messages := range map[FailureKind][]string{
		Limit: {
			"5-hour limit reached ∙ resets 2am", "You've hit your weekly limit · resets Aug 3, 7am (Europe/Zurich)",
			"You're out of extra usage · resets 9pm", "You’ve hit your usage limit.", "TerminalQuotaError: no more today",
			"Spending cap reached, resets 9pm", "spend limit reached (daily; resets 2026-08-09 00:00 UTC)",
			"You've hit your limit · resets 9pm · ask your admin for more",
		},
		Transient: {
			"Server is temporarily limiting requests (not your usage limit)", "API Error: 529 Overloaded", "Request timed out",
			"Request rejected (429)", "Selected model is at capacity", "stream disconnected before completion",
			"server_is_overloaded", "Connection refused", "status 429: Quota exceeded",
		},
		Fatal: {
			"Not logged in · Please run /login", "Invalid API key", "OAuth token has expired", "Credit balance is too low",
			"You've hit your monthly spend limit", "Quota exceeded", "Your token could not be refreshed", "model_not_found",
			"unexpected status 404", "Missing environment variable: `KEY`.", "Could not load AWS credentials",
			"API Error: 429 Your usage allocation has been disabled by your admin", "This organization has been disabled",
			"You've hit your team's limit. Contact your administrator.", "Could not load the default credentials",
		},
		Unknown: {"", "Prompt is too long", "script.py line 401: boom", "wrote 503 files"},
	} {
		for _, message := range messages {
			if got := classify(message, 0).Kind; got != want {
				t.Errorf("%q: kind %d, want %d", message, got, want)
			}
		}
	}
}

func TestResetTime(t *testing.T) {
	now := time.Date(2026, 12, 25, 8, 2, 0, 0, time.UTC)
	for message, want := range map[string]string{
		"limit reached|1798200000":                  "2026-12-25 12:00",
		"resets 9pm":                                "2026-12-25 21:00",
		"resets 7:22am (UTC)":                       "2026-12-26 07:22",
		"resets 8am":                                "2026-12-25 08:00",
		"resets 12am (Asia/Tokyo)":                  "2026-12-25 15:00",
		"resets Jan 3, 7am (Europe/Zurich)":         "2027-01-03 06:00",
		"resets Dec 28 at 14:30":                    "2026-12-28 14:30",
		"try again at Jun 11th, 2027 12:27 AM.":     "2027-06-11 00:27",
		"try again in 1 day 2 hours 3 minutes":      "2026-12-26 10:05",
		"Your quota will reset after 3h2m0s.":       "2026-12-25 11:04",
		"(daily; resets 2026-12-26 00:00 UTC)":      "2026-12-26 00:00",
		"regain access on 2027-01-01 at 06:30 UTC.": "2027-01-01 06:30",
		"regain access on 2027-01-01.":              "2027-01-01 00:00",
		"try again at 2027-01-01T02:00:00+02:00":    "2027-01-01 00:00",
		"resets 7am (Nowhere/Land)":                 "0001-01-01 00:00",
		"resets 99pm, or try again 3 times, or so":  "0001-01-01 00:00",
	} {
		if got := resetTime(message, now).UTC().Format("2006-01-02 15:04"); got != want {
			t.Errorf("%q: got %s, want %s", message, got, want)
		}
	}
}
