package cluster

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
)

// CreditPool divides a shared worker's slots among the nodes that it is subscribed on, so that its
// limits hold over the whole cluster. A credit is the right to use one slot. Requests are served
// in FIFO order. N identifies a node. The pool does no I/O and is not safe for concurrent use.
type CreditPool[N comparable] struct {
	subscriptionID uint64
	isDraining     bool
	accounts       []*creditAccount[N] // a slice, so that the order of grants is deterministic
	freeCount      [dispatch.SlotKindCount]int
	waiters        [dispatch.SlotKindCount][]*creditAccount[N]
}

// creditAccount is one node's state, by slot kind.
type creditAccount[N comparable] struct {
	node           N
	grantedCount   [dispatch.SlotKindCount]int
	requestedCount [dispatch.SlotKindCount]int
	isContended    [dispatch.SlotKindCount]bool // as last sent to the node
}

// Grant is a message that the caller must send to Node. Grants to one node must arrive in order.
type Grant[N comparable] struct {
	Node    N
	Credits *protocol.Credits
}

// NewCreditPool returns a pool without nodes, which holds all slots of the subscription.
func NewCreditPool[N comparable](subscriptionID uint64, subscription *protocol.GetWorkItemsRequest) *CreditPool[N] {
	return &CreditPool[N]{subscriptionID: subscriptionID, freeCount: dispatch.GetSlotCounts(subscription)}
}

func (p *CreditPool[N]) findAccount(node N) *creditAccount[N] {
	for _, account := range p.accounts {
		if account.node == node {
			return account
		}
	}
	return nil
}

// AddNode lets node request credits. It returns false if node was added before.
func (p *CreditPool[N]) AddNode(node N) bool {
	if p.findAccount(node) != nil {
		return false
	}
	p.accounts = append(p.accounts, &creditAccount[N]{node: node})
	return true
}

// RemoveNode reclaims the credits of a node whose subscription has ended. Later messages from node are ignored.
func (p *CreditPool[N]) RemoveNode(node N) (grants []Grant[N]) {
	removed := p.findAccount(node)
	if removed == nil {
		return nil
	}
	isRemoved := func(account *creditAccount[N]) bool { return account == removed }
	p.accounts = slices.DeleteFunc(p.accounts, isRemoved)
	for kind, count := range removed.grantedCount {
		p.freeCount[kind] += count
		p.waiters[kind] = slices.DeleteFunc(p.waiters[kind], isRemoved)
		grants = append(grants, p.grantCredits(kind)...)
	}
	return grants
}

// HandleCredits takes a message in which node returns credits, requests more, or both.
func (p *CreditPool[N]) HandleCredits(node N, message *protocol.Credits) []Grant[N] {
	account := p.findAccount(node)
	if account == nil || message.SlotKind >= dispatch.SlotKindCount {
		return nil
	}
	kind := int(message.SlotKind)
	returnedCount := min(int(message.Count), account.grantedCount[kind])
	account.grantedCount[kind] -= returnedCount
	p.freeCount[kind] += returnedCount
	if message.Requested > 0 && account.requestedCount[kind] == 0 {
		account.requestedCount[kind] = int(message.Requested)
		p.waiters[kind] = append(p.waiters[kind], account)
	}
	return p.grantCredits(kind)
}

// grantCredits serves the waiters for one slot kind. It also tells each node
// that holds credits whether others wait, because only then does it return them.
func (p *CreditPool[N]) grantCredits(kind int) (grants []Grant[N]) {
	newCounts := map[*creditAccount[N]]int{}
	for len(p.waiters[kind]) > 0 && p.freeCount[kind] > 0 && !p.isDraining {
		account := p.waiters[kind][0]
		p.waiters[kind] = p.waiters[kind][1:]
		count := min(account.requestedCount[kind], p.freeCount[kind])
		p.freeCount[kind] -= count
		account.grantedCount[kind] += count
		account.requestedCount[kind] = 0
		newCounts[account] = count
	}
	for _, account := range p.accounts {
		isContended := slices.ContainsFunc(p.waiters[kind], func(waiter *creditAccount[N]) bool { return waiter != account })
		contentionChanged := isContended != account.isContended[kind] && account.grantedCount[kind] > 0
		if newCounts[account] == 0 && !contentionChanged {
			continue
		}
		account.isContended[kind] = isContended
		grants = append(grants, Grant[N]{Node: account.node, Credits: &protocol.Credits{
			Subscription: p.subscriptionID,
			SlotKind:     uint32(kind),
			Count:        int32(newCounts[account]),
			Contended:    isContended,
		}})
	}
	return grants
}

// stopGranting makes the pool keep all credits that are returned from now on.
func (p *CreditPool[N]) stopGranting() { p.isDraining = true }

func (p *CreditPool[N]) getNodes() (nodes []N) {
	for _, account := range p.accounts {
		nodes = append(nodes, account.node)
	}
	return nodes
}

// hasCreditsOutside reports whether any node other than node holds a credit.
func (p *CreditPool[N]) hasCreditsOutside(node N) bool {
	return slices.ContainsFunc(p.accounts, func(account *creditAccount[N]) bool {
		return account.node != node && slices.Max(account.grantedCount[:]) > 0
	})
}
