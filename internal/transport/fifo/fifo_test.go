package fifo_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure/internal/transport/fifo"
)

func TestWaitForCapacityBlocksUntilTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := fifo.New[int](10)
		if err := errors.Join(q.Put(4, 1), q.Put(6, 2, 3)); err != nil {
			t.Fatal(err)
		}
		waitResult := make(chan error, 1)
		go func() { waitResult <- q.WaitForCapacity(t.Context()) }()
		synctest.Wait()
		if len(waitResult) > 0 {
			t.Fatal("WaitForCapacity returned on a full queue")
		}

		<-q.Ready()
		if items, open := q.Take(nil); !open || !slices.Equal(items, []int{1, 2, 3}) {
			t.Fatalf("took %v, open %v", items, open)
		}
		if err := <-waitResult; err != nil {
			t.Fatal(err)
		}
	})
}

func TestWaitForCapacityReturnsContextError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := fifo.New[int](0).WaitForCapacity(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestClosedQueueRejectsPutAndKeepsItems(t *testing.T) {
	q := fifo.New[int](1)
	if err := q.Put(1, 1); err != nil {
		t.Fatal(err)
	}
	q.Close()
	if err := q.Put(1, 2); !errors.Is(err, fifo.ErrClosed) {
		t.Errorf("Put returned %v", err)
	}
	if items, open := q.Take(nil); open || !slices.Equal(items, []int{1}) {
		t.Errorf("took %v, open %v", items, open)
	}
}
