package bundle

// File is one of a step's own files, or one of a config's.
type File struct {
	Content    []byte
	Executable bool
}

// Files maps slash-separated relative paths to files.
type Files map[string]File
