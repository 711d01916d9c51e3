package stack

// SensitiveVariables names the variables that one of the step's modules declares as sensitive.
func (s *Step) SensitiveVariables(module string) []string {
	return s.input.Modules[module].SensitiveVariables()
}
