package protocol

import "slices"

// ChunkSize is the most that one message of a stream of bytes carries.
const ChunkSize = 256 << 10

// ChunkWriter is an io.Writer that sends what it is given in chunks.
type ChunkWriter func(chunk []byte) error

func (send ChunkWriter) Write(data []byte) (int, error) {
	written := 0
	for chunk := range slices.Chunk(data, ChunkSize) {
		if err := send(chunk); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// ChunkReader is an io.Reader over a stream of chunks.
type ChunkReader struct {
	// Pending is read before the first call of Next.
	Pending []byte
	// Next returns io.EOF after the last chunk.
	Next func() ([]byte, error)

	err error
}

func (r *ChunkReader) Read(into []byte) (int, error) {
	for len(r.Pending) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.Pending, r.err = r.Next()
	}
	n := copy(into, r.Pending)
	r.Pending = r.Pending[n:]
	return n, nil
}

// Recode converts the values of a map between text and bytes.
func Recode[To, From string | []byte](values map[string]From) map[string]To {
	if len(values) == 0 {
		return nil
	}
	recoded := make(map[string]To, len(values))
	for key, value := range values {
		recoded[key] = To(value)
	}
	return recoded
}

// RecodeAll converts the items of a list between text and bytes.
func RecodeAll[To, From string | []byte](items []From) []To {
	var recoded []To
	for _, item := range items {
		recoded = append(recoded, To(item))
	}
	return recoded
}
