package chart

import (
	"regexp"

	helmchart "helm.sh/helm/v3/pkg/chart"
)

const (
	// beforeCall leaves out a field or a variable that is named like a function.
	beforeCall = `([\s({|=])`
	// arguments may have parentheses two deep.
	arguments = `((?:[^(){}|]|\((?:[^()]|\([^()]*\))*\))*?)`
)

// standIns rewrite the calls whose result differs each time to ones that depend on their arguments
// alone. Helm 3 lets no function be replaced. A call that they miss stays random, and so counts as a change.
var standIns = []struct {
	call        *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(beforeCall + `(rand(?:AlphaNum|Alpha|Numeric|Ascii|Bytes)|uuidv4|genPrivateKey|htpasswd|bcrypt|encryptAES|shuffle)\b`), `${1}cat "${2}"`},
	{regexp.MustCompile(beforeCall + `randInt\b`), `${1}add`},
	{regexp.MustCompile(beforeCall + `now(\s*(?:\||\)|-?}}))`), `${1}(toDate "2006" "2000")${2}`},
	{regexp.MustCompile(beforeCall + `(gen(?:CA|SelfSignedCert|SignedCert)(?:WithKey)?)\b` + arguments + `(\s*-?}}|\)|\|)`), `${1}cat "${2}"${3} | dict "Key" "key" "Cert"${4}`},
}

// fixRandomValues changes a chart's templates, and those of its dependencies.
func fixRandomValues(chart *helmchart.Chart) {
	for _, file := range chart.Templates {
		for _, standIn := range standIns {
			// One call may lie in the arguments of another.
			for range 2 {
				file.Data = standIn.call.ReplaceAll(file.Data, []byte(standIn.replacement))
			}
		}
	}
	for _, dependency := range chart.Dependencies() {
		fixRandomValues(dependency)
	}
}
