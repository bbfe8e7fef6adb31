package statemachine

import "github.com/perdure-dev/perdure/internal/protocol"

// sendMessage is the only way for one run or entity to affect another, so behavior is the same within a node and
// between nodes. Messages between one sender and one target are delivered in order.
func (m *Machine) sendMessage(to Ref, body protocol.MessageBody) {
	m.routeMessage(&protocol.Message{Hub: to.Hub, Target: to.ID, Body: body})
}

func (m *Machine) routeMessage(message *protocol.Message) {
	if m.isLocal(message) {
		m.localMessages = append(m.localMessages, message)
	} else {
		m.writeToOutbox(message)
	}
}

func (m *Machine) isLocal(message *protocol.Message) bool {
	return !m.catchingUp && m.Owns(message.Target)
}

// receiveMessage applies a message to its target, which this machine must own.
func (m *Machine) receiveMessage(message *protocol.Message) {
	if at := message.At; at != nil {
		if message.At = nil; m.isFuture(at) {
			m.addTimer(at.AsTime(), message)
			return
		}
	}
	to := Ref{Hub: message.Hub, ID: message.Target}
	switch body := message.Body.(type) {
	case *protocol.Message_Delivery:
		m.receiveEvent(to, body.Delivery)
	case *protocol.Message_Operation:
		m.receiveOperation(to, body.Operation)
	case *protocol.Message_Lock:
		m.receiveLock(to, body.Lock)
	case *protocol.Message_Unlock:
		m.receiveUnlock(to, body.Unlock)
	case *protocol.Message_LockUpdate:
		m.receiveLockUpdate(to, body.LockUpdate)
	case *protocol.Message_LockRefusal:
		m.receiveLockRefusal(to, body.LockRefusal)
	case *protocol.Message_ExpireFailedSignals:
		m.expireFailedSignals(m.getEntity(to), body.ExpireFailedSignals)
	case *protocol.Message_MigrateRuns:
		m.migrateRuns(body.MigrateRuns)
	case *protocol.Message_EarlierChild:
		m.receiveEarlierChild(to, body.EarlierChild)
	case *protocol.Message_ProbeChild:
		m.receiveChildProbe(to.Hub, body.ProbeChild)
	case *protocol.Message_ChildAbsent:
		m.receiveChildAbsent(to, body.ChildAbsent)
	case *protocol.Message_DeadlockCheck:
		m.receiveDeadlockCheck(to, body.DeadlockCheck)
	case *protocol.Message_Grant:
		m.receiveGrant(to, body.Grant)
	case *protocol.Message_DecisionAck:
		m.receiveDecisionAck(to, body.DecisionAck)
	case *protocol.Message_Start:
		m.receiveStart(to, body.Start)
	case *protocol.Message_Termination:
		m.receiveTermination(to, body.Termination)
	case *protocol.Message_Rewind:
		m.receiveRewind(to, body.Rewind)
	case *protocol.Message_Retry:
		m.requeueTask(body.Retry)
	case *protocol.Message_Park:
		m.Park(body.Park)
	case *protocol.Message_DeduplicationExpiry:
		m.expireDeduplicationRecords(body.DeduplicationExpiry)
	}
}
