package eventloop

import "github.com/perdure-dev/perdure/internal/protocol"

// pendingReply is a reply that is withheld until a commit.
type pendingReply struct {
	to    Caller
	reply *protocol.Reply
}

// replyBuffer collects the replies that the next commit releases.
type replyBuffer struct {
	replies   []pendingReply
	spare     []pendingReply // the emptied slice of an earlier commit, for reuse
	readBytes int            // the size of the replies to read requests
}

func (b *replyBuffer) addReply(to Caller, reply *protocol.Reply) {
	b.replies = append(b.replies, pendingReply{to: to, reply: reply})
}

// addReadReply is addReply with load shedding, which is safe because a read can be repeated.
func (b *replyBuffer) addReadReply(to Caller, reply *protocol.Reply) {
	reply, bytes := shedIfOverloaded(reply, reply.SizeVT(), b.readBytes)
	b.readBytes += bytes
	b.addReply(to, reply)
}

// takeReplies empties the buffer for a commit, which must pass the slice to restoreReplies when it ends.
func (b *replyBuffer) takeReplies() []pendingReply {
	replies := b.replies
	*b = replyBuffer{replies: b.spare}
	return replies
}

// restoreReplies takes back the replies that a commit has not released: all if it failed, and otherwise none.
func (b *replyBuffer) restoreReplies(unreleased []pendingReply) {
	b.replies = append(b.replies, unreleased...)
	b.spare = resetSlice(unreleased)
}

// resetSlice empties s for reuse, and drops the references that it holds.
func resetSlice[T any](s []T) []T {
	clear(s)
	return s[:0]
}
