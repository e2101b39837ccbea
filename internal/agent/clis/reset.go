package clis

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	resetEpoch = regexp.MustCompile(`\|(\d{10})\b`)
	resetAfter = regexp.MustCompile(`(?i)(?:resets?|again|retry) (?:in|after) ((?:[\d.]+ ?[dhms][a-z]*[ ,]*)+)`)
	resetPart  = regexp.MustCompile(`([\d.]+) ?([dhms])`)
	resetDate  = regexp.MustCompile(`(?i)(?:resets?|again|regain access)(?: at| on)? (\d{4}-\d\d-\d\d)` +
		`(?:(?:T|,? at | )(\d\d:\d\d)(?::\d\d(?:\.\d+)?)? ?\(?(Z|UTC|GMT|[+-]\d\d:\d\d)?)?`)
	resetClock = regexp.MustCompile(`(?i)(?:resets?|again)(?: at| on)? ` +
		`(?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,? (?:(\d{4}),? )?(?:at )?)?` + // The month, day and year.
		`(\d\d?)(:\d\d)? ?([ap]m)?` + // The hour, the minutes and the half of the day.
		`(?: \(([\w/+-]+)\))?`) // The zone.
)

// resetTime finds when a limit lifts, or returns zero. A time with no zone is in now's.
func resetTime(message string, now time.Time) time.Time {
	if m := resetEpoch.FindStringSubmatch(message); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(seconds, 0)
	}
	if m := resetAfter.FindStringSubmatch(message); m != nil {
		return now.Add(writtenDuration(m[1]))
	}
	if m := resetDate.FindStringSubmatch(message); m != nil {
		return writtenDate(m[1], m[2], m[3], now.Location())
	}
	if m := resetClock.FindStringSubmatch(message); m != nil {
		return nextClockTime(m, now)
	}
	return time.Time{}
}

// writtenDuration reads words such as "1 day 2 hours".
func writtenDuration(words string) time.Duration {
	units := map[string]time.Duration{"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second}

	var sum time.Duration
	for _, part := range resetPart.FindAllStringSubmatch(strings.ToLower(words), -1) {
		n, _ := strconv.ParseFloat(part[1], 64)
		sum += time.Duration(min(n, 100_000) * float64(units[part[2]]))
	}
	return sum
}

// writtenDate reads a date such as 2026-08-09. A day with no time is taken to start at midnight in UTC,
// as the providers' billing days do.
func writtenDate(day, clock, zone string, local *time.Location) time.Time {
	if clock != "" && zone == "" {
		at, _ := time.ParseInLocation("2006-01-02 15:04", day+" "+clock, local)
		return at
	}

	if !strings.Contains(zone, ":") {
		zone = "Z"
	}
	at, _ := time.Parse("2006-01-02 15:04Z07:00", day+" "+cmp.Or(clock, "00:00")+zone)
	return at
}

// nextClockTime returns the first moment from now on that fits a match of resetClock, or zero.
func nextClockTime(match []string, now time.Time) time.Time {
	month, day, year := match[1], match[2], match[3]
	hour, minutes, half := match[4], match[5], strings.ToLower(match[6])
	if minutes == "" && half == "" {
		return time.Time{} // A bare number may count anything.
	}

	if zone := match[7]; zone != "" {
		location, err := time.LoadLocation(zone)
		if err != nil {
			return time.Time{}
		}
		now = now.In(location)
	}

	layout := "Jan 2 2006 3:04pm"
	if half == "" {
		layout = "Jan 2 2006 15:04"
	}
	written := strings.Join([]string{
		cmp.Or(month, now.Format("Jan")),
		cmp.Or(day, now.Format("2")),
		cmp.Or(year, now.Format("2006")),
		hour + cmp.Or(minutes, ":00") + half,
	}, " ")
	at, err := time.ParseInLocation(layout, written, now.Location())

	switch {
	case err != nil:
		return time.Time{}
	case year != "" || now.Sub(at) < 10*time.Minute: // Just past is a slow clock, not tomorrow.
		return at
	case month != "":
		return at.AddDate(1, 0, 0)
	}
	return at.AddDate(0, 0, 1)
}
