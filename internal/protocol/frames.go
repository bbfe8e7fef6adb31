package protocol

import "iter"

// Record is a message of this package, with its generated encoders.
type Record interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// FrameBytes bounds a batch on the stream. A larger message is sent in a frame of its own.
const FrameBytes = 512 << 10

// SplitFrames splits records into batches of at most limit bytes.
func SplitFrames[R Record](records []R, limit int) iter.Seq[[]R] {
	return func(yield func([]R) bool) {
		start, bytes := 0, 0
		for i, record := range records {
			size := GetFramedSize(record)
			bytes += size
			if i > start && bytes > limit {
				if !yield(records[start:i]) {
					return
				}
				start, bytes = i, size
			}
		}
		if start < len(records) {
			yield(records[start:])
		}
	}
}

// GetFramedSize returns an upper bound of the bytes that record occupies in a batch.
func GetFramedSize(record Record) int {
	const tagAndLength = 6
	return record.SizeVT() + tagAndLength
}
