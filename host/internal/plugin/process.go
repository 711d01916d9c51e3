package plugin

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/terrace-iac/terrace/internal/protocol"
	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
)

var errHung = errors.New("the plugin hung")

// process is one run of a plugin, and the connection to it. As a
// remote.Conn it tells each call's watchdog when the plugin owes an answer.
type process struct {
	*child
	conn *grpc.ClientConn
	log  *pluginLog

	mu        sync.Mutex
	users     int
	retired   bool
	lastCall  uint64
	watchdogs map[string]*watchdog
}

func newProcess(running *child, conn *grpc.ClientConn, log *pluginLog) *process {
	p := &process{child: running, conn: conn, log: log, watchdogs: map[string]*watchdog{}}
	go p.followHeartbeats()
	return p
}

// use reserves the process for a call, unless it is no longer fit.
func (p *process) use() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retired || p.exited() {
		return false
	}
	p.users++
	return true
}

// retire takes a faulty process out of service. It is killed when its last
// call is over, so that one bad call does not break off another step's apply.
func (p *process) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired = true
}

func (p *process) release() {
	p.mu.Lock()
	p.users--
	last := p.retired && p.users == 0
	p.mu.Unlock()
	if last {
		p.kill()
	}
}

// followHeartbeats ends with the connection, or at once if the plugin has none.
func (p *process) followHeartbeats() {
	stream, err := pb.NewPluginServiceClient(p.conn).Heartbeats(context.Background(), &pb.HeartbeatsRequest{})
	for err == nil {
		var beat *pb.HeartbeatsResponse
		beat, err = stream.Recv()
		p.mu.Lock()
		if dog := p.watchdogs[beat.GetCall()]; dog != nil {
			dog.silence.Store(0)
		}
		p.mu.Unlock()
	}
}

// watch returns a context that ends with errHung once the plugin has owed an
// answer for the whole limit, with no message and no heartbeat.
func (p *process) watch(ctx context.Context, limit time.Duration) (watched context.Context, stop func()) {
	dog := &watchdog{}
	p.mu.Lock()
	p.lastCall++
	name := strconv.FormatUint(p.lastCall, 10)
	p.watchdogs[name] = dog
	p.mu.Unlock()

	ctx, cancel := context.WithCancelCause(ctx)
	go dog.run(ctx, limit, cancel)
	return context.WithValue(metadata.AppendToOutgoingContext(ctx, protocol.CallKey, name), watchdogKey{}, dog), func() {
		cancel(nil)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watchdogs, name)
	}
}

func (p *process) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	defer watchdogOf(ctx).await()()
	return p.conn.Invoke(ctx, method, request, response, options...)
}

func (p *process) NewStream(ctx context.Context, description *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	dog := watchdogOf(ctx)
	defer dog.await()()
	stream, err := p.conn.NewStream(ctx, description, method, options...)
	return watchedStream{stream, dog}, err
}

type watchedStream struct {
	grpc.ClientStream
	dog *watchdog
}

func (s watchedStream) SendMsg(message any) error {
	defer s.dog.await()()
	return s.ClientStream.SendMsg(message)
}

func (s watchedStream) RecvMsg(message any) error {
	defer s.dog.await()()
	return s.ClientStream.RecvMsg(message)
}

// watchdog counts ticks and not time, so that a host which was suspended does
// not blame the plugin when it wakes.
type watchdog struct {
	awaiting atomic.Bool
	silence  atomic.Int32
}

const ticksPerLimit = 10

type watchdogKey struct{}

func watchdogOf(ctx context.Context) *watchdog { return ctx.Value(watchdogKey{}).(*watchdog) }

// await marks the time in which the plugin, and not the host, holds up the call.
func (w *watchdog) await() (answered func()) {
	w.silence.Store(0)
	w.awaiting.Store(true)
	return func() { w.awaiting.Store(false) }
}

func (w *watchdog) run(ctx context.Context, limit time.Duration, cancel context.CancelCauseFunc) {
	ticker := time.NewTicker(max(limit/ticksPerLimit, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if w.awaiting.Load() && w.silence.Add(1) >= ticksPerLimit {
				cancel(errHung)
			}
		}
	}
}
