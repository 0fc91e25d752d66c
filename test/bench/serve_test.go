//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"cfgdrive/test/testkit"
)

// nginxConfig is Debian's default, less what needs root: sendfile, a worker for each core and an access log.
const nginxConfig = `daemon off;
user root;
worker_processes auto;
pid nginx.pid;
events {}
http {
	sendfile on;
	tcp_nopush on;
	keepalive_requests 1000000;
	default_type application/octet-stream;
	access_log nginx.log;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server { listen %s; root .; }
}
`

// BenchmarkServe fetches one image from both servers, with the same client. Both log each request to a file.
func BenchmarkServe(b *testing.B) {
	const size, span = 512 << 20, 64 << 10
	dir := b.TempDir()
	writeRandom(b, filepath.Join(dir, "payload"), size, 0)
	testkit.Cfgdrive(b, dir, "build", "--hostname", "bench", "--add", "payload:payload", "-o", "drive.iso")
	urls := []string{startServe(b, dir), startNginx(b, dir)}
	raceFetching(b, "Serving 512 MiB, whole", urls, func(url string) error { return fetch(url, "", size) })
	for _, clients := range []int{1, 8} {
		work := fmt.Sprintf("Serving 512 MiB in 64 KiB ranges, %d at a time", clients)
		raceFetching(b, work, urls, func(url string) error {
			var group errgroup.Group
			for client := range clients {
				group.Go(func() (err error) {
					for offset := client * span; offset < size && err == nil; offset += clients * span {
						err = fetch(url, fmt.Sprintf("bytes=%d-%d", offset, offset+span-1), span)
					}
					return err
				})
			}
			return group.Wait()
		})
	}
}

func raceFetching(b *testing.B, work string, urls []string, fetchAll func(url string) error) {
	b.Helper()
	const rounds = 7
	times := make([][]time.Duration, len(urls))
	for range rounds {
		for i, url := range urls {
			start := time.Now()
			testkit.Must(b, fetchAll(url))
			times[i] = append(times[i], time.Since(start))
		}
	}
	medians := make([]time.Duration, len(urls))
	for i := range urls {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	verdict := race{peers: []peer{{name: "nginx"}}, target: 0.8}.verdict(medians)
	fmt.Printf("| %s | cfgdrive %.1f ms | nginx %.1f ms | %s |\n",
		work, medians[0].Seconds()*1000, medians[1].Seconds()*1000, verdict)
}

var fetcher = &http.Transport{MaxIdleConnsPerHost: 8}

// fetch fails unless it gets at least want bytes. It reads in large pieces, so that the client is not what is timed.
func fetch(url, span string, want int64) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if span != "" {
		request.Header.Set("Range", span)
		status = http.StatusPartialContent
	}
	response, err := fetcher.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	buffer := fetchBuffers.Get().(*[256 << 10]byte)
	defer fetchBuffers.Put(buffer)
	got, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, buffer[:])
	if err == nil && (got < want || response.StatusCode != status) {
		return fmt.Errorf("%s gave %s and %d bytes", url, response.Status, got)
	}
	return err
}

var fetchBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func startServer(b *testing.B, server *exec.Cmd, dir string) {
	b.Helper()
	log, err := os.Create(filepath.Join(dir, filepath.Base(server.Path)+".stderr"))
	testkit.Must(b, err)
	defer log.Close()
	server.Dir = dir
	server.Stderr = log
	testkit.Must(b, server.Start())
	b.Cleanup(func() {
		testkit.Must(b, server.Process.Signal(syscall.SIGTERM))
		testkit.Must(b, server.Wait())
	})
}

func startServe(b *testing.B, dir string) (url string) {
	b.Helper()
	server := exec.Command(filepath.Join(testkit.Bin(b), "cfgdrive"), "serve", "--json", "drive.iso")
	stdout, err := server.StdoutPipe()
	testkit.Must(b, err)
	startServer(b, server, dir)
	var offers struct {
		Drives []struct {
			URL string `json:"image_url"`
		}
	}
	testkit.Must(b, json.NewDecoder(stdout).Decode(&offers))
	return offers.Drives[0].URL
}

func startNginx(b *testing.B, dir string) (url string) {
	b.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(b, err)
	testkit.Must(b, listener.Close())
	testkit.WriteFiles(b, dir, map[string]string{"nginx.conf": fmt.Sprintf(nginxConfig, listener.Addr())})
	arguments := strings.Fields("-p . -e stderr -c nginx.conf")
	startServer(b, exec.Command(testkit.Cache("nginx-1", "usr", "sbin", "nginx"), arguments...), dir)
	url = fmt.Sprintf("http://%s/drive.iso", listener.Addr())
	for deadline := time.Now().Add(time.Minute); fetch(url, "bytes=0-0", 1) != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("nginx does not answer:\n%s", testkit.ReadFile(b, dir, "nginx.stderr"))
		}
	}
	return url
}
