package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// kubernetes is the conda environment that .ci/run installs.
const kubernetes = "kubernetes-1.34.3"

// A controlPlane is a real API server and Job controller. It has no nodes, so its pods never start.
type controlPlane struct {
	*testing.T
	host     *netns.Host
	bin, dir string
	daemons  []*job
}

func newControlPlane(t *testing.T, host *netns.Host) *controlPlane {
	c := &controlPlane{T: t, host: host, bin: filepath.Join(os.Getenv("MPJ_TEST_CONDA"), kubernetes, "bin"), dir: t.TempDir()}
	testenv.Program(t, filepath.Join(c.bin, "kube-apiserver"))
	token := rand.Text()
	write(t, c.dir+"/tokens", token+",admin,admin,system:masters\n")
	write(t, c.dir+"/config", `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
		"clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority": "apiserver.crt"}}],
		"users": [{"name": "test", "user": {"token": "`+token+`"}}]}`)
	start(t, exec.Command(testenv.Program(t, "openssl"), "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", c.dir+"/key")).ends(0, "")
	c.daemon("etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380")
	server := c.daemon("kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir . --bind-address 127.0.0.1 --advertise-address " + host.Addr(0) +
		" --token-auth-file tokens --service-cluster-ip-range 10.96.0.0/24 --disable-admission-plugins ServiceAccount" +
		" --service-account-issuer test --service-account-key-file key --service-account-signing-key-file key")
	server.until("the API server", func() bool {
		time.Sleep(300 * time.Millisecond)
		return c.command("kubectl get namespace default").Run() == nil
	})
	c.daemon("kube-controller-manager --kubeconfig config --controllers job,taint-eviction-controller --leader-elect=false --secure-port 0")
	return c
}

func (c *controlPlane) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := c.host.Command(filepath.Join(c.bin, words[0]), words[1:]...)
	cmd.Dir, cmd.Env = c.dir, []string{"HOME=" + c.dir, "KUBECONFIG=config"}
	return cmd
}

func (c *controlPlane) daemon(line string) *job {
	c.daemons = append(c.daemons, start(c.T, c.command(line)))
	return c.daemons[len(c.daemons)-1]
}

// kubectl runs a command that must succeed without a warning.
func (c *controlPlane) kubectl(args string) []byte {
	c.Helper()
	return []byte(start(c.T, c.command("kubectl "+args)).ends(0, "").stdout.String())
}

// A pod is what a kubelet and the cluster's DNS would make of one.
type pod struct {
	name         string
	command, env []string
}

// pods returns the pods that the Service selects, by index, once there are as many as the Job needs.
func (c *controlPlane) pods() (pods []pod) {
	var service struct {
		Metadata struct{ Name string }
		Spec     struct {
			ClusterIP string
			Selector  map[string]string
		}
	}
	must(json.Unmarshal(c.kubectl("get service mpj -o json"), &service))
	if service.Spec.ClusterIP != "None" {
		c.Fatalf("the Service is not headless: %+v", service)
	}
	var selector []string
	for label, value := range service.Spec.Selector {
		selector = append(selector, label+"="+value)
	}
	var list struct {
		Items []struct {
			Metadata struct{ Labels map[string]string }
			Spec     struct {
				Hostname, Subdomain string
				Containers          []struct {
					Command []string
					Env     []struct {
						Name, Value string
						ValueFrom   struct {
							FieldRef     *struct{ FieldPath string }
							SecretKeyRef *struct{ Name, Key string }
						}
					}
				}
			}
		}
	}
	count := atoi(string(c.kubectl("get job mpj -o jsonpath={.spec.completions}")))
	c.daemons[2].until("the Job's pods", func() bool {
		must(json.Unmarshal(c.kubectl("get pods -o json -l "+strings.Join(selector, ",")), &list))
		return len(list.Items) == count
	})
	secrets := map[string]map[string][]byte{}
	for _, item := range list.Items { // in order of name, which begins with the index
		if item.Spec.Subdomain != service.Metadata.Name {
			c.Fatalf("the Service gives no name to %+v", item)
		}
		p := pod{name: item.Spec.Hostname + "." + item.Spec.Subdomain + ".default.svc.cluster.local", command: item.Spec.Containers[0].Command}
		for _, v := range item.Spec.Containers[0].Env {
			if field := v.ValueFrom.FieldRef; field != nil {
				v.Value = item.Metadata.Labels[strings.Split(field.FieldPath, "'")[1]]
			} else if ref := v.ValueFrom.SecretKeyRef; ref != nil {
				if secrets[ref.Name] == nil {
					var secret struct{ Data map[string][]byte }
					must(json.Unmarshal(c.kubectl("get secret -o json "+ref.Name), &secret))
					secrets[ref.Name] = secret.Data
				}
				v.Value = string(secrets[ref.Name][ref.Key])
			}
			p.env = append(p.env, v.Name+"="+v.Value)
		}
		pods = append(pods, p)
	}
	return pods
}

// awaitPod returns the name of a pod with an index that has not ended, and is not old.
func (c *controlPlane) awaitPod(index int, old string) (name string) {
	c.daemons[2].until(fmt.Sprint("a new pod ", index), func() bool {
		name = strings.TrimSpace(string(c.kubectl(fmt.Sprintf(
			"get pods -o jsonpath={.items[*].metadata.name} --field-selector status.phase=Pending,metadata.name!=%s -l batch.kubernetes.io/job-completion-index=%d", old, index))))
		return name != ""
	})
	return name
}

// replacesPods does a kubelet's part for pod 0, which exits with 143. Pod 1 is on a node that is lost, where nobody does.
func (c *controlPlane) replacesPods() {
	stopped, lost := c.awaitPod(0, ""), c.awaitPod(1, "")
	write(c.T, c.dir+"/stopped", `{"status": {"phase": "Failed", "containerStatuses": [{"name": "app", "image": "app", "state": {"terminated": {"exitCode": 143}}}]}}`)
	c.kubectl("patch --subresource status --patch-file stopped pod " + stopped)

	write(c.T, c.dir+"/node", `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "lost"}}`)
	write(c.T, c.dir+"/binding", `{"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "`+lost+`"}, "target": {"name": "lost"}}`)
	c.kubectl("create -f node")
	c.kubectl("taint node lost node.kubernetes.io/unreachable:NoExecute")
	c.kubectl(`patch --type json -p [{"op":"replace","path":"/spec/tolerations/0/tolerationSeconds","value":1}] pod ` + lost) // to save a minute
	c.kubectl(`patch --subresource status -p {"status":{"phase":"Running"}} pod ` + lost)
	c.kubectl("create -f binding") // last, as without the node controller only a change of the pod starts its eviction

	c.awaitPod(0, stopped)
	c.awaitPod(1, lost)
	if phase := c.kubectl("get -o jsonpath={.status.phase} pod " + lost); string(phase) != "Running" {
		c.Errorf("the lost pod is %s, so the test has not shown that it need not end", phase)
	}
}

// followsLogs runs the manual's command on six pods, which is one more than kubectl follows by default. They have no node, so it ends at once.
func (c *controlPlane) followsLogs() {
	manual, err := os.ReadFile("../../docs/kubernetes.md")
	must(err)
	job, err := os.ReadFile(c.dir + "/deploy/job.yaml")
	must(err)
	c.kubectl("create namespace six")
	c.kubectl("create -n six -f " + write(c.T, c.dir+"/six", strings.ReplaceAll(string(job), ": 4", ": 6")))
	c.daemons[2].until("six pods", func() bool { return len(bytes.Fields(c.kubectl("get pods -n six -o name"))) == 6 })
	c.kubectl("-n six " + string(regexp.MustCompile(`kubectl (logs .*)`).FindSubmatch(manual)[1]))
}

// applyWith applies the manifests, with one of their components, in a new namespace.
func (c *controlPlane) applyWith(component, namespace string) {
	text, err := os.ReadFile("../../deploy/kustomization.yaml")
	must(err)
	write(c.T, c.dir+"/deploy/kustomization.yaml", strings.Replace(string(text), "# - "+component, "- "+component, 1))
	c.kubectl("create namespace " + namespace)
	c.kubectl("label namespace " + namespace + " pod-security.kubernetes.io/warn=restricted")
	c.kubectl("apply -k deploy --validate=strict -n " + namespace)
}

// survivingPods returns the pods that the component survive gives. It then ends pod 0 well, while
// the others wait as a replacement does that comes after the job's end. That must complete the Job.
func (c *controlPlane) survivingPods() []pod {
	c.applyWith("survive", "surviving")
	c.kubectl("config set-context --current --namespace surviving")
	pods := c.pods()
	c.kubectl(`patch --subresource status -p {"status":{"phase":"Succeeded"}} pod ` + c.awaitPod(0, ""))
	c.kubectl("wait --for condition=Complete --timeout 40s job/mpj")
	return pods
}

// mountsCheckpoints has the API server validate the manifests with their component.
func (c *controlPlane) mountsCheckpoints() {
	c.applyWith("checkpoints", "resuming")
	claim := c.kubectl("get job mpj -n resuming -o jsonpath={..claimName}")
	c.kubectl("get pvc -n resuming " + string(claim))
	if path := c.kubectl("get job mpj -n resuming -o jsonpath={..mountPath}"); string(path) != "/checkpoints" || len(claim) == 0 {
		c.Errorf("the claim %q is mounted at %q", claim, path)
	}
}

// A nameServer answers for the pods that it has been told of.
type nameServer struct {
	mu        sync.Mutex          // guards the rest
	addresses map[string][]net.IP // a pod on a lost node stays listed, beside its replacement
	asked     map[string]bool
}

func newNameServer(t *testing.T, host *netns.Host) *nameServer {
	s := &nameServer{addresses: map[string][]net.IP{}, asked: map[string]bool{}}
	var socket net.PacketConn
	must(host.Do(func() (err error) {
		socket, err = net.ListenPacket("udp4", host.Addr(0)+":53")
		return err
	}))
	t.Cleanup(func() { socket.Close() })
	go func() {
		for query := make([]byte, 512); ; {
			n, from, err := socket.ReadFrom(query)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(s.answer(query[:n]), from) // the resolver asks again
		}
	}()
	return s
}

func (s *nameServer) answer(query []byte) []byte {
	var labels []string
	end := 12
	for ; query[end] != 0; end += 1 + int(query[end]) {
		labels = append(labels, string(query[end+1:][:query[end]]))
	}
	name, wantsIPv4 := strings.Join(labels, "."), query[end+2] == 1
	reply := slices.Concat(query[:2], []byte{0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[12:end+5])
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked[name] = true; s.addresses[name] == nil {
		reply[3] |= 3 // no such name
	} else if wantsIPv4 {
		for _, address := range s.addresses[name] {
			reply[7]++ // an answer: the question's name, type A, class IN, a TTL of 0, and the address
			reply = slices.Concat(reply, []byte{0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4}, address.To4())
		}
	}
	return reply
}

func (s *nameServer) wasAsked(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[name]
}

func (s *nameServer) publish(name string, host *netns.Host) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addresses[name] = append(s.addresses[name], net.ParseIP(host.Addr(0)))
}

// buildImage does what the Dockerfile says, without Docker. It returns the image's root folder and user.
func buildImage(t *testing.T, pkg string) (root, user string) {
	dockerfile, err := os.ReadFile("../../deploy/Dockerfile")
	must(err)
	m := regexp.MustCompile(`(?s)\nRUN ([^\n]*).*\nFROM scratch\nCOPY --from=build (\S+) (\S+)\nUSER (\d+)`).FindStringSubmatch(string(dockerfile))
	if m == nil {
		t.Fatal("the Dockerfile has changed its shape")
	}
	root = t.TempDir()
	build := exec.Command("sh", "-c", strings.Replace(m[1], m[2], root+m[3], 1))
	build.Dir = "../.."
	start(t, withEnv(build, "PACKAGE="+pkg)).ends(0, "")
	must(os.Mkdir(root+"/proc", 0o755))
	return root, m[4]
}

// Kubernetes replaces an evicted pod while the old one may still be saving its state.
func TestEarlyReplacementWaitsForTheNextJob(t *testing.T) {
	t.Parallel()
	host, secret := netns.New(t, 1).Head, rand.Text()
	run := func(index, body string) *job {
		return start(t, withEnv(host.Command(app, body), "MPJ_RENDEZVOUS=127.0.0.1:7000", "MPJ_COUNT=2", "MPJ_SECRET="+secret, "JOB_COMPLETION_INDEX="+index))
	}
	old, evicted := run("0", "block"), run("1", "block")
	old.ready(1)
	evicted.ready(1)
	early := run("1", "ring")
	time.Sleep(300 * time.Millisecond) // for it to call the old process 0
	evicted.signal(evicted.cmd.Process.Pid, syscall.SIGKILL)
	if text := old.wait().stderr.String(); strings.Contains(text, "cannot join") {
		t.Errorf("the replacement has ended the old job: %s", text)
	}
	run("0", "ring").ends(0, "")
	early.ends(0, "")
}

func TestKubernetes(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	cluster := netns.New(t, 6)
	c := newControlPlane(t, cluster.Head)
	must(os.CopyFS(c.dir+"/deploy", os.DirFS("../../deploy")))
	write(t, c.dir+"/deploy/secret", rand.Text()+"\n")
	c.kubectl("label namespace default pod-security.kubernetes.io/enforce=restricted")
	c.kubectl("apply -k deploy --validate=strict")
	pods := c.pods()
	c.replacesPods()
	c.followsLogs()
	c.mountsCheckpoints()
	surviving := c.survivingPods()
	for _, daemon := range c.daemons {
		daemon.signal(daemon.cmd.Process.Pid, syscall.SIGKILL)
	}

	t.Run("a replacement joins", func(t *testing.T) { replacementJoins(t, surviving) })

	root, user := buildImage(t, "./examples/hello")
	dns := newNameServer(t, cluster.Head)
	write(t, root+"/etc/resolv.conf", "search default.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\nnameserver "+cluster.Head.Addr(0)+"\n")
	jobs, hosts, free := make([]*job, len(pods)), make([]*netns.Host, len(pods)), cluster.Hosts
	run := func(i int) { // on a new host, since a new pod has a new address
		hosts[i], free = free[0], free[1:]
		cmd := asPID1(t, hosts[i], append([]string{"--root", root, "--setuid", user, "--setgid", user}, pods[i].command...)...)
		cmd.Env = append([]string{"MPJ_HEARTBEAT=3s"}, pods[i].env...)
		jobs[i] = start(t, cmd)
	}
	connected := func(i int) {
		jobs[i].until("a connection to pod 0", func() bool {
			out, _ := hosts[i].Command("ss", "-Htn", "state", "established", "dst", hosts[0].Addr(0)).Output()
			return len(bytes.TrimSpace(out)) > 0
		})
	}
	kill := func(i int) { jobs[i].signal(jobs[i].pid1(), syscall.SIGKILL) }

	run(2)
	jobs[2].until("a query for pod 0", func() bool { return dns.wasAsked(pods[0].name) })
	run(0)
	run(1)
	dns.publish(pods[0].name, hosts[0])
	connected(1)
	connected(2)

	must(cluster.Cut(hosts[0], 0)) // its node is lost
	kill(0)
	run(0)
	dns.publish(pods[0].name, hosts[0])
	connected(1)
	connected(2)

	must(cluster.Cut(hosts[1], 0)) // so that pod 0 sees no end of the connection
	kill(1)
	run(3)
	run(1)
	for i, j := range jobs {
		const line = "hello from rank %d of 8, who heard from rank %d"
		j.ends(0, "").prints(fmt.Sprintf(line, 2*i, (2*i+7)%8), fmt.Sprintf(line, 2*i+1, 2*i))
	}
}

// replacementJoins evicts one pod, and loses the node of another.
func replacementJoins(t *testing.T, pods []pod) {
	cluster := netns.New(t, 6)
	root, user := buildImage(t, "./cmd/mpjrun/testdata/regrow")
	dns := newNameServer(t, cluster.Head)
	write(t, root+"/etc/resolv.conf", "search default.svc.cluster.local\noptions ndots:5\nnameserver "+cluster.Head.Addr(0)+"\n")
	dns.publish(pods[0].name, cluster.Hosts[0])
	jobs := make([]*job, len(pods))
	run := func(i, host int) {
		cmd := asPID1(t, cluster.Hosts[host], slices.Concat([]string{"--root", root, "--setuid", user, "--setgid", user}, pods[i].command, []string{"8", "2"})...)
		cmd.Env = append([]string{"MPJ_HEARTBEAT=3s"}, pods[i].env...)
		jobs[i] = start(t, cmd)
	}
	for i := range pods {
		run(i, i)
	}
	jobs[0].printed("whole after 0", 2)
	jobs[2].signal(jobs[2].pid1(), syscall.SIGTERM)
	run(2, 4)
	jobs[0].printed("whole after 1", 2)
	must(cluster.Cut(cluster.Hosts[1], 0))
	run(1, 5)
	jobs[0].ends(0, `mpj: died: process 2 .* on node2 .*\nmpj: died: process 1 .*`)
	for _, j := range jobs[1:] {
		j.ends(0, "").printed("whole after 2", 2)
	}
}
