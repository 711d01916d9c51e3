package render

// SensitiveVariables names the variables that a module declares as sensitive.
func (m Module) SensitiveVariables() (names []string) {
	for name, file := range m.Files {
		if !isTofuFile(name) {
			continue
		}
		body, _ := parseHCL(file)
		for _, block := range labelled(body, "variable") {
			if isSet(block, "sensitive") {
				names = append(names, block.Labels[0])
			}
		}
	}
	return names
}
