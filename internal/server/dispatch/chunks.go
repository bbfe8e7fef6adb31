package dispatch

import (
	"cmp"
	"fmt"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// The buffered chunks of all orchestration tasks are limited to this multiple of Limits.HistoryBytes.
const chunkMemoryFactor = 4

func (d *Dispatcher) bufferChunk(j *job, r *protocol.OrchestratorResponse) {
	d.tokens.addChunk(j, r)
	if err := protocol.CheckBytes("the orchestration task's result", j.chunkBytes, d.limits.HistoryBytes); err != nil {
		d.finishJob(j)
		d.machine.RejectResult(&j.Assignment, err)
	} else if d.tokens.chunkBytes > chunkMemoryFactor*d.limits.HistoryBytes {
		d.finishJob(j)
		d.redeliverWithBackOff(j, "too many large orchestration task results are arriving in chunks at once")
	}
}

func (j *job) getChunkMemory() int {
	const overhead = 256 // of a decoded chunk
	return j.chunkBytes + overhead*len(j.chunks)
}

// joinChunks returns the complete response, given its last chunk.
func (j *job) joinChunks(last *protocol.OrchestratorResponse) (*protocol.OrchestratorResponse, error) {
	count := last.ChunkIndex.GetValue()
	if count <= 0 {
		return last, nil
	}
	joined := new(protocol.OrchestratorResponse)
	for i := range count + 1 {
		chunk := j.chunks[i]
		if i == count {
			chunk = last
		} else if chunk == nil {
			return nil, fmt.Errorf("chunk %d of the orchestration task's result never arrived", i)
		}
		joined.Actions = append(joined.Actions, chunk.Actions...)
		joined.CustomStatus = cmp.Or(chunk.CustomStatus, joined.CustomStatus)
		joined.OrchestrationTraceContext = cmp.Or(joined.OrchestrationTraceContext, chunk.OrchestrationTraceContext)
	}
	return joined, nil
}
