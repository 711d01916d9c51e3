package value

import "github.com/terrace-iac/terrace/host/internal/base/diag"

// Document is one of a file's YAML documents. A broken part of it is Unknown.
type Document struct {
	Root     *Value
	Mistakes diag.List
}

// ParseStream reads a file of any number of documents. Its list has the
// mistakes that leave nothing of the file to read.
func ParseStream(name string, content []byte) ([]Document, diag.List) {
	file, mistakes := File(name, content)
	if file == nil {
		return nil, mistakes
	}
	nodes, mistakes := Documents(name, file.Text)
	var documents []Document
	r := reader{file: name}
	for _, node := range nodes {
		if len(node.Content) == 0 {
			continue
		}
		r.mistakes = nil
		root := r.read(node.Content[0], true)
		documents = append(documents, Document{root, r.mistakes})
	}
	return documents, mistakes
}
