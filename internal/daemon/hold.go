package daemon

import (
	"context"
	"net"
	"time"

	"github.com/policyd/policyd/internal/wire"
)

// hangUpCheck is how often a held client is looked for.
const hangUpCheck = 100 * time.Millisecond

// holdClient keeps a client of the hook socket waiting. limit ends the request's context.
func holdClient(socket net.Conn, conn *wire.Conn, limit *time.Timer) holder {
	return func(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
		ctx, cancel := context.WithCancel(ctx)
		limit.Reset(wait + wire.Deadline)
		if socket.SetDeadline(time.Now().Add(wait+wire.Deadline)) != nil || conn.Send(wire.Response{WaitMS: wait.Milliseconds() + 1}) != nil {
			cancel()
		}
		go func() {
			defer cancel()
			for tick := time.Tick(hangUpCheck); ; {
				select {
				case <-ctx.Done():
					return
				case <-tick:
				}
				// An empty write fails once the client has gone. Unlike a read, it takes
				// nothing from the stream and is not fooled by a half-closed one.
				if _, err := socket.Write(nil); err != nil {
					return
				}
			}
		}()
		return ctx, cancel
	}
}

// holdRequest keeps a request to the proxy waiting; its context ends if its client leaves.
func holdRequest(ctx context.Context, _ time.Duration) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}
