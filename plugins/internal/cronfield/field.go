// Package cronfield checks one field of a cron expression, in what all dialects share.
package cronfield

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The names of months, from January, and of days, from Sunday.
var (
	Months = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
	Days   = strings.Fields("SUN MON TUE WED THU FRI SAT")
)

// Field is one place in an expression.
type Field struct {
	Name        string
	Least, Most int
	// Names stand for the values from Least on.
	Names []string
	// Special checks the forms of this field alone, which stand without a list.
	Special func(f Field, text string) (handled bool, err error)
	// Linear is set where a range cannot wrap around as FRI-MON does.
	Linear bool
	Hint   string
}

// Check takes a list of values, ranges and steps, in capitals.
func (f Field) Check(text string) error {
	if f.Special != nil {
		if handled, err := f.Special(f, text); handled {
			return err
		}
	}
	for item := range strings.SplitSeq(text, ",") {
		if err := f.checkItem(item); err != nil {
			return err
		}
	}
	return nil
}

func (f Field) checkItem(item string) error {
	span, step, stepped := strings.Cut(item, "/")
	if stepped {
		if _, err := Number(step, 1, f.Most); err != nil {
			return fmt.Errorf("the step %w", err)
		}
	}
	if span == "*" {
		return nil
	}
	from, to, ranged := strings.Cut(span, "-")
	first, err := f.Value(from)
	if err != nil {
		return err
	}
	if !ranged {
		return nil
	}
	last, err := f.Value(to)
	if err == nil && f.Linear && last < first {
		return errors.New("the range ends before it starts")
	}
	return err
}

// Value reads a number or a name.
func (f Field) Value(text string) (int, error) {
	if i := slices.Index(f.Names, text); i >= 0 {
		return f.Least + i, nil
	}
	return Number(text, f.Least, f.Most)
}

var isDigits = regexp.MustCompile(`^\d+$`).MatchString

// Number reads digits within limits.
func Number(text string, least, most int) (int, error) {
	value, err := strconv.Atoi(text)
	if !isDigits(text) || err != nil || value < least || value > most {
		return 0, fmt.Errorf("%q is not from %d to %d", text, least, most)
	}
	return value, nil
}
