package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Broker is a running server that takes [User] and [Password].
type Broker struct {
	*Server
	// Address is a host:port without TLS, and Secure one with it, whose certificate
	// is in the file CA. Some servers take both at one address.
	Address, Secure, CA string

	start func() *Server
}

// Restart starts a server that was stopped, with its data and at its address.
func (b *Broker) Restart() { b.Server = b.start() }

func newBroker(t testing.TB, dir string) (b *Broker, port, securePort string) {
	t.Helper()
	port, securePort = Port(t), Port(t)
	return &Broker{Address: "127.0.0.1:" + port, Secure: "127.0.0.1:" + securePort, CA: certify(t, dir)}, port, securePort
}

func (b *Broker) run(t testing.TB, port, program string, args ...string) *Broker {
	t.Helper()
	b.start = func() *Server { return Start(t, Listening(port), program, args...) }
	b.Restart()
	return b
}

// Redis starts a Redis that keeps nothing on disk.
func Redis(t testing.TB) *Broker {
	t.Helper()
	b, port, securePort := newBroker(t, t.TempDir())
	return b.run(t, port, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
		"--tls-port", securePort, "--tls-cert-file", b.CA, "--tls-key-file", b.CA, "--tls-ca-cert-file", b.CA,
		"--user", "default", "off", "--user", User, "on", ">"+Password, "~*", "+@all")
}

// NATS starts a NATS server with JetStream.
func NATS(t testing.TB) *Broker {
	t.Helper()
	dir := t.TempDir()
	b, port, _ := newBroker(t, dir)
	b.Secure = b.Address
	config := filepath.Join(dir, "nats.conf")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `listen: %q
		jetstream { store_dir: %q }
		authorization { users: [{user: %q, password: %q, permissions: {publish: {deny: "forbidden"}, subscribe: {deny: "forbidden"}}}] }
		tls { cert_file: %[5]q, key_file: %[5]q }
		allow_non_tls: true`, b.Address, dir, User, Password, b.CA), 0o600))
	return b.run(t, port, "nats-server", "--config", config)
}

// Kafka starts Apache Kafka as one node in KRaft mode. Only Secure needs a login,
// by SCRAM-SHA-512 or PLAIN. More settings may be given as name=value.
func Kafka(t testing.TB, settings ...string) *Broker {
	t.Helper()
	dir := t.TempDir()
	b, port, _ := newBroker(t, dir)
	config := filepath.Join(dir, "server.properties")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `node.id=1
		process.roles=broker,controller
		log.dirs=%s
		listeners=PLAINTEXT://%s,SASL_SSL://%s,CONTROLLER://%s
		advertised.listeners=PLAINTEXT://%[2]s,SASL_SSL://%[3]s
		controller.listener.names=CONTROLLER
		controller.quorum.voters=1@%[4]s
		listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
		ssl.keystore.type=PEM
		ssl.keystore.location=%[5]s
		sasl.enabled.mechanisms=SCRAM-SHA-512,PLAIN
		listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
		listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=1
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		transaction.state.log.num.partitions=1
		%s`, filepath.Join(dir, "data"), b.Address, b.Secure, "127.0.0.1:"+Port(t), b.CA, User, Password, strings.Join(settings, "\n")), 0o600))
	finish(t, exec.CommandContext(t.Context(), Program(t, "kafka-java"), "kafka.tools.StorageTool", "format", "--config", config,
		"--cluster-id", "AAAAAAAAAAAAAAAAAAAAAg", "--add-scram", "SCRAM-SHA-512=[name="+User+",password="+Password+"]"))
	return b.run(t, port, "kafka-java", "kafka.Kafka", config)
}

// finish runs a command to its end.
func finish(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
}
