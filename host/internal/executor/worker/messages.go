package worker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// plainTail is how many lines of plain output explain a failure at most.
const plainTail = 40

// message is one line of the tool's -json stream. Planned changes have no
// field here, so they cannot reach a log.
type message struct {
	Text       string             `json:"@message"`
	Level      string             `json:"@level"`
	Type       string             `json:"type"`
	Diagnostic *tfjson.Diagnostic `json:"diagnostic"`
	Hook       struct {
		Output string `json:"output"`
	} `json:"hook"`
	Changes struct {
		Operation string `json:"operation"`
	} `json:"changes"`
	Tofu      string `json:"tofu"`
	Terraform string `json:"terraform"`
	// Outputs lacks the values of sensitive ones, and is never logged.
	Outputs json.RawMessage `json:"outputs"`
	// State is printed as a last resort, when it could be saved nowhere.
	State json.RawMessage `json:"state"`
}

// transcript logs what one command says, and keeps what explains a failure.
type transcript struct {
	job *Job
	// holds keeps back all that can carry a value until release, for a command that may make or meet new secrets.
	holds bool
	// holdsPlain keeps back only the lines that are no JSON.
	holdsPlain bool
	// held is what release logs. Diagnostics are always held: they come last, and can quote anything.
	held []string

	// errors, warnings and plain are not masked yet.
	errors      []*tfjson.Diagnostic
	warnings    []*tfjson.Diagnostic
	plain       []string
	toolVersion string
	// openTofuVersion is empty for Terraform.
	openTofuVersion string
	outputs         []byte
	dumpedState     []byte
	// sawUsage says that the tool refused its arguments.
	sawUsage bool
	// beganApply says that the tool started on a resource, and endedApply that it got to the end.
	beganApply, endedApply bool
	// inVariables says that the plain lines are about a variable file.
	inVariables bool
}

func (t *transcript) addLine(line []byte) {
	if !bytes.HasPrefix(line, []byte(`{"@`)) {
		t.addPlain(line)
		return
	}
	var m message
	if json.Unmarshal(line, &m) != nil && m.Text == "" {
		return // cut short, and it may hold anything
	}
	if len(m.State) > 0 {
		t.dumpedState = m.State
	}
	t.beganApply = t.beganApply || m.Type == "apply_start"
	t.endedApply = t.endedApply || m.endsApply()
	switch {
	case m.Type == "version":
		t.toolVersion, t.openTofuVersion = cmp.Or(m.Tofu, m.Terraform), m.Tofu
	case m.Type == "outputs":
		t.outputs = m.Outputs
	case m.Diagnostic != nil:
		t.addDiagnostic(m.Diagnostic)
	case m.Level == "error" && m.Type == "":
		// OpenTofu's init reports an unreachable backend without a diagnostic.
		t.addDiagnostic(&tfjson.Diagnostic{Severity: tfjson.DiagnosticSeverityError, Summary: strings.TrimPrefix(strings.TrimSpace(m.Text), "Error: ")})
	case m.Hook.Output != "" && strings.HasSuffix(m.Text, m.Hook.Output):
		// Alone, because a short part of a secret is found only as a whole text.
		t.log(strings.TrimSuffix(m.Text, m.Hook.Output) + t.job.Secrets.String(m.Hook.Output))
	case t.holds && slices.Contains(progressTypes, m.Type):
		t.job.logLine(resourceID.ReplaceAllString(m.Text, ""))
	case strings.TrimSpace(m.Text) != "":
		t.log(strings.TrimSpace(m.Text))
	}
}

var (
	// progressTypes are the messages that hold no value but a resource's ID.
	progressTypes = []string{"apply_start", "apply_progress", "apply_complete", "apply_errored", "refresh_start", "refresh_complete"}
	resourceID    = regexp.MustCompile(`(?s) \[\w+=.*\]$`)

	// usageStart allows for the colour that a tool uses when it has not understood its flags.
	usageStart = regexp.MustCompile(`^(\x1b\[\d+m)*Usage: `)

	// In plain output, a diagnostic names its file, and then quotes numbered lines of it.
	plainPlace = regexp.MustCompile(`^\W*on (.+) line \d+`)
	plainQuote = regexp.MustCompile(`^\W*\d+:`)
)

func (t *transcript) log(text string) {
	if t.holds {
		t.held = append(t.held, text)
		return
	}
	t.job.logLine(text)
}

// release logs what was held back, masked with the secrets that are known by now.
func (t *transcript) release() {
	for _, text := range t.held {
		t.job.logLine(text)
	}
	for _, d := range t.warnings {
		// The provider cache causes the first, and ProviderLock.contentFor answers it. completeLock answers the second.
		if strings.HasPrefix(d.Summary, "Incomplete lock file information") || d.Summary == lockNotUpdated {
			continue
		}
		t.job.logLine("Warning: " + describe(d))
		if t.job.Warn != nil {
			t.job.Warn(inOneLine(d, t.job.Secrets))
		}
	}
	for _, d := range t.errors {
		t.job.logLine("Error: " + describe(d))
	}
}

func (t *transcript) addPlain(line []byte) {
	text := strings.TrimRight(string(line), "\r\n")
	if place := plainPlace.FindStringSubmatch(text); place != nil {
		t.inVariables = holdsVariables(place[1])
	} else if t.inVariables && plainQuote.MatchString(text) {
		return
	}
	t.sawUsage = t.sawUsage || usageStart.MatchString(text)
	t.plain = append(t.plain[max(0, len(t.plain)-plainTail+1):], text)
	switch {
	case strings.TrimSpace(text) == "":
	case t.holdsPlain:
		t.held = append(t.held, text)
	default:
		t.log(text)
	}
}

func (t *transcript) addDiagnostic(d *tfjson.Diagnostic) {
	if d.Severity == tfjson.DiagnosticSeverityError {
		t.errors = append(t.errors, d)
	} else {
		t.warnings = append(t.warnings, d)
	}
}

// warned says whether the tool gave a warning with this summary.
func (t *transcript) warned(summary string) bool {
	return slices.Contains(t.held, "Warning: "+summary) ||
		slices.ContainsFunc(t.warnings, func(d *tfjson.Diagnostic) bool { return d.Summary == summary })
}

// holdsVariables is true for a variable file, and for what the tool calls the value of a TF_VAR_ variable.
func holdsVariables(file string) bool {
	return hclfile.IsVariables(file) || strings.HasPrefix(file, "<value for var.")
}

// inOneLine masks first, since a secret with line breaks would not be found afterwards.
func inOneLine(d *tfjson.Diagnostic, secrets *mask.Masker) string {
	text := d.Summary
	if d.Range != nil {
		text += fmt.Sprintf(" (%s line %d)", d.Range.Filename, d.Range.Start.Line)
	}
	paragraph, _, _ := strings.Cut(strings.TrimSpace(secrets.String(d.Detail)), "\n\n")
	if paragraph != "" {
		text += ": " + strings.Join(strings.Fields(paragraph), " ")
	}
	return secrets.String(text)
}

// describe leaves out the values of the expression at fault, and the lines of a
// variable file. Either may hold secrets that terrace has not seen yet.
func describe(d *tfjson.Diagnostic) string {
	lines := []string{d.Summary}
	if d.Address != "" {
		lines = append(lines, "  with "+d.Address)
	}
	if d.Range != nil {
		lines = append(lines, fmt.Sprintf("  on %s line %d", d.Range.Filename, d.Range.Start.Line))
	}
	if d.Snippet != nil && (d.Range == nil || !holdsVariables(d.Range.Filename)) {
		for i, code := range strings.Split(d.Snippet.Code, "\n") {
			lines = append(lines, fmt.Sprintf("  %4d: %s", d.Snippet.StartLine+i, code))
		}
	}
	if detail := strings.TrimSpace(d.Detail); detail != "" {
		lines = append(lines, detail)
	}
	return strings.Join(lines, "\n")
}

// wholeOutputs returns the outputs that an apply printed, unless it left any value out.
func (t *transcript) wholeOutputs() (_ plan.Outputs, whole bool) {
	outputs, err := plan.OutputsFromJSON(t.outputs)
	for _, output := range outputs {
		if output.Sensitive || len(output.Value) == 0 {
			return nil, false
		}
	}
	return outputs, err == nil
}

// explanation is masked. It falls back on plain output, which is where a crash shows.
func (t *transcript) explanation() string {
	var texts []string
	for _, d := range t.errors {
		texts = append(texts, t.job.Secrets.String("Error: "+describe(d)))
	}
	if len(texts) > 0 {
		return strings.Join(texts, "\n\n")
	}
	for _, line := range t.plain {
		texts = append(texts, t.job.Secrets.String(line))
	}
	return strings.TrimSpace(strings.Join(texts, "\n"))
}

// lineSplitter calls a function with each line written to it, of any length.
type lineSplitter struct {
	each    func(line []byte)
	pending []byte
}

func (s *lineSplitter) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		s.pending = append(s.pending, line...)
		if line[len(line)-1] == '\n' {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *lineSplitter) flush() {
	if len(s.pending) > 0 {
		s.each(s.pending)
		s.pending = s.pending[:0]
	}
}
