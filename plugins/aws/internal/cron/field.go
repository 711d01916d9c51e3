package cron

import (
	"strings"

	"github.com/terrace-iac/terrace/plugins/internal/cronfield"
)

var fields = [...]cronfield.Field{
	{Name: "minutes", Most: 59, Hint: "use 0-59 with , - * /"},
	{Name: "hours", Most: 23, Hint: "use 0-23 with , - * /"},
	{Name: "day-of-month", Least: 1, Most: 31, Special: specialDayOfMonth, Hint: "use 1-31 with , - * /, or alone one of ?, L, L-3, LW and 15W"},
	{Name: "month", Least: 1, Most: 12, Names: cronfield.Months, Hint: "use 1-12 or JAN-DEC with , - * /"},
	{Name: "day-of-week", Least: 1, Most: 7, Names: cronfield.Days, Special: specialDayOfWeek, Hint: "use 1-7 (1 is Sunday) or SUN-SAT with , - * /, or alone one of ?, L, 6L and 3#2"},
	{Name: "year", Least: 1970, Most: 2199, Linear: true, Hint: "use 1970-2199 with , - * /"},
}

func specialDayOfMonth(f cronfield.Field, text string) (handled bool, err error) {
	if text == "?" || text == "L" || text == "LW" {
		return true, nil
	}
	if offset, found := strings.CutPrefix(text, "L-"); found {
		_, err = cronfield.Number(strings.TrimSuffix(offset, "W"), 1, f.Most-1)
		return true, err
	}
	if day, found := strings.CutSuffix(text, "W"); found {
		_, err = f.Value(day)
		return true, err
	}
	return false, nil
}

func specialDayOfWeek(f cronfield.Field, text string) (handled bool, err error) {
	const mostWeeks = 5
	if text == "?" || text == "L" {
		return true, nil
	}
	if day, week, found := strings.Cut(text, "#"); found {
		_, err = f.Value(day)
		if err == nil {
			_, err = cronfield.Number(week, 1, mostWeeks)
		}
		return true, err
	}
	if day, found := strings.CutSuffix(text, "L"); found {
		_, err = f.Value(day)
		return true, err
	}
	return false, nil
}
