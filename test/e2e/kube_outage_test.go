//go:build e2e

package e2e

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/test/stage"
)

// tcpBalancer goes on accepting connections while its API server is down, and closes them.
type tcpBalancer struct {
	mu   sync.Mutex
	down bool
	open []net.Conn
}

func (b *tcpBalancer) serve(listener net.Listener, backend string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		b.relay(client, backend)
	}
}

func (b *tcpBalancer) relay(client net.Conn, backend string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	server, err := net.Dial("tcp", backend)
	if err != nil {
		_ = client.Close()
		return
	}
	b.open = append(b.open, client, server)
	if b.down {
		b.closeAll()
	}
	go func() { _, _ = io.Copy(client, server) }()
	go func() { _, _ = io.Copy(server, client) }()
}

func (b *tcpBalancer) setDown(down bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = down
	b.closeAll()
}

func (b *tcpBalancer) closeAll() {
	for _, conn := range b.open {
		_ = conn.Close()
	}
	b.open = nil
}

func TestNodesAreStaleWhileTheAPIServerIsDownBehindABalancer(t *testing.T) {
	t.Parallel()
	cluster := stage.BorrowCluster(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	balancer := &tcpBalancer{}
	t.Cleanup(func() {
		_ = listener.Close()
		balancer.setDown(true)
	})
	go balancer.serve(listener, strings.Trim(strings.TrimPrefix(cluster.Config.Host, "https://"), "/"))
	config := must(clientcmd.LoadFromFile(cluster.Admit(t, kube.DefaultInstance, kube.Features{})))(t)
	config.Clusters["stage"].Server = "https://" + listener.Addr().String()
	client := must(kube.Connect(kube.Config{Kubeconfig: stage.File(t, "kubeconfig", must(clientcmd.Write(*config))(t))}))(t)
	view := client.Cluster(nil)
	go view.Watch(t.Context())

	for _, down := range []bool{false, true, false} {
		balancer.setDown(down)
		stage.Await(t, func() error {
			_, stale := view.Nodes()
			if down && stale == nil {
				return errors.New("the watch reads as healthy")
			}
			if down {
				return nil
			}
			return stale
		})
	}
}
