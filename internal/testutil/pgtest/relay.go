package pgtest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
)

// The type bytes of the messages of a statement in PostgreSQL's extended query protocol.
const (
	parse, bind, describe, execute = 'P', 'B', 'D', 'E'
)

func (p *ProxyConnection) relay(client net.Conn) {
	defer client.Close()
	p.waitUntilRestored()
	server, err := new(net.Dialer).DialContext(p.ctx, "tcp", p.target)
	if err != nil {
		return
	}
	closeBoth := func() { _, _ = client.Close(), server.Close() }
	defer context.AfterFunc(p.ctx, closeBoth)()

	var dropResponse atomic.Pointer[faultTrigger]
	responsesDone := make(chan struct{})
	go func() {
		defer close(responsesDone)
		defer closeBoth()
		p.forwardResponses(client, server, &dropResponse)
	}()
	p.forwardRequests(server, bufio.NewReader(client), &dropResponse)
	p.waitUntilRestored()
	closeBoth()
	<-responsesDone
}

func (p *ProxyConnection) forwardResponses(
	client io.Writer,
	server io.Reader,
	dropResponse *atomic.Pointer[faultTrigger],
) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := server.Read(buffer)
		p.waitUntilRestored()
		if t := dropResponse.Load(); t != nil { // the server sends nothing until the transaction has ended
			close(t.fired)
			return
		}
		if _, writeErr := client.Write(buffer[:n]); writeErr != nil || err != nil {
			return
		}
	}
}

func (p *ProxyConnection) forwardRequests(
	server io.Writer,
	client io.Reader,
	dropResponse *atomic.Pointer[faultTrigger],
) {
	var request []byte
	var trigger *faultTrigger
	for typeBytes := 0; ; typeBytes = 1 { // the first message has no type
		message, err := readMessage(client, typeBytes)
		if err != nil {
			return
		}
		request = append(request, message...)
		switch kind := message[0]; {
		case kind == parse && trigger == nil:
			trigger = p.takeTrigger(message)
			continue
		case kind == execute && trigger != nil && trigger.fault == stall:
		case kind == parse || kind == bind || kind == describe || kind == execute:
			continue
		}
		p.waitUntilRestored()
		if trigger != nil && trigger.fault == dropBefore {
			close(trigger.fired)
			return
		}
		if trigger != nil && trigger.fault == dropAfter {
			dropResponse.Store(trigger)
		}
		_, err = server.Write(request)
		if trigger != nil && trigger.fault == stall {
			close(trigger.fired)
			<-p.ctx.Done()
			return
		}
		if err != nil {
			return
		}
		request = request[:0]
	}
}

// takeTrigger removes and returns the pending trigger if statement calls its function. Otherwise it returns nil.
func (p *ProxyConnection) takeTrigger(statement []byte) *faultTrigger {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.trigger
	if t == nil || !bytes.Contains(statement, []byte("perdure."+t.function+"(")) {
		return nil
	}
	p.trigger = nil
	return t
}

func readMessage(r io.Reader, typeBytes int) ([]byte, error) {
	const lengthBytes = 4
	header := make([]byte, typeBytes+lengthBytes)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	message := bytes.NewBuffer(header)
	_, err := io.CopyN(message, r, int64(binary.BigEndian.Uint32(header[typeBytes:]))-lengthBytes)
	return message.Bytes(), err
}
