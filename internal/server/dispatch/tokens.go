package dispatch

import (
	"strconv"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

const tokenBase = 36

// TokenPrefix returns the prefix of all the completion tokens of an incarnation.
func TokenPrefix(incarnation uint64) string { return strconv.FormatUint(incarnation, tokenBase) + "." }

// ParseIncarnation returns the incarnation of the dispatcher that issued token, or zero if token is malformed.
func ParseIncarnation(token string) uint64 {
	prefix, _, _ := strings.Cut(token, ".")
	incarnation, err := strconv.ParseUint(prefix, tokenBase, 64)
	if err != nil {
		return 0
	}
	return incarnation
}

// tokenTable holds the valid completion tokens, and accounts for the result chunks that have arrived under them.
//
// A token is valid until its job is finished or leased again, even if its worker has
// disconnected: the JavaScript SDK closes its stream first, and reports results afterwards.
type tokenTable struct {
	prefix     string
	jobs       map[string]*job // by token
	chunkBytes int             // the sum of getChunkMemory over jobs
}

// formatToken returns the token for id, which must not repeat within the incarnation.
func (group *tokenTable) formatToken(id uint64) string {
	return group.prefix + strconv.FormatUint(id, tokenBase)
}

func (group *tokenTable) addJob(j *job) { group.jobs[j.Token] = j }

// findJob returns nil if token is not valid in hub.
func (group *tokenTable) findJob(hub, token string) *job {
	if j := group.jobs[token]; j != nil && j.Task.Hub == hub {
		return j
	}
	return nil
}

// invalidateToken ends the validity of j's token, and discards the chunks that arrived under it.
func (group *tokenTable) invalidateToken(j *job) {
	delete(group.jobs, j.Token)
	group.chunkBytes -= j.getChunkMemory()
	j.chunks, j.chunkBytes = nil, 0
}

func (group *tokenTable) addChunk(j *job, chunk *protocol.OrchestratorResponse) {
	if j.chunks == nil {
		j.chunks = map[int32]*protocol.OrchestratorResponse{}
	}
	index := chunk.ChunkIndex.GetValue()
	group.chunkBytes -= j.getChunkMemory()
	j.chunkBytes += chunk.SizeVT() - j.chunks[index].SizeVT() // a retry repeats a chunk
	j.chunks[index] = chunk
	group.chunkBytes += j.getChunkMemory()
}
