# The kafka workload's part of bench/race: a broker of its own, with the views in a topic.

# start_kafka sets broker, kafka_pid and want, and adds Flink's connector to jars.
start_kafka() {
  local services=${TIDEWAY_TEST_SERVICES:-$cache/services} port=$((30000 + RANDOM % 1000 * 2)) topic
  broker=127.0.0.1:$port
  sh "$here/../test/services/kafka.sh" "$services" >&2
  go build -C "$here/.." -o "$work/" ./bench/topics ./jobs/relay
  if [[ $flink ]]; then
    [[ -d $cache/kafka ]] || for jar in org.apache.flink:flink-connector-kafka:5.0.0-2.2 org.apache.kafka:kafka-clients:4.2.0 org.xerial.snappy:snappy-java:1.1.10.7; do
      mvn --batch-mode --quiet dependency:copy -Dartifact=$jar -DoutputDirectory="$cache/kafka" >&2
    done
    jars+=":$cache/kafka/*:$(echo "$services"/kafka/libs/jackson-{core,databind,annotations}-*.jar | tr ' ' :)"
    javac -nowarn -proc:none -cp "classes:$jars" -d classes "$here"/flink/kafka/*.java
  fi
  cat >server.properties <<END
node.id=1
process.roles=broker,controller
log.dirs=$work/kafka
listeners=PLAINTEXT://$broker,CONTROLLER://127.0.0.1:$((port + 1))
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:$((port + 1))
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
END
  "$services/bin/kafka-java" kafka.tools.StorageTool format --config server.properties --cluster-id AAAAAAAAAAAAAAAAAAAAAg >kafka.log
  "$services/bin/kafka-java" kafka.Kafka server.properties >>kafka.log 2>&1 &
  kafka_pid=$!
  for topic in views out counts warm-up; do
    "$services/bin/kafka-java" org.apache.kafka.tools.TopicCommand --bootstrap-server "$broker" --create --topic $topic --partitions 2 >>kafka.log 2>&1
  done
  # One log, read by one task, so that no partition is further out of order than the log.
  want=$(./referee -seed "$seed" -events "$events" -files 1 views views)
  ./relay --parallelism 1 --format text --from views --to "kafka://$broker/views" 2>>kafka.log
}

# from_topic NAME copies a topic's committed records to a folder of its name.
from_topic() { ./relay --format text --from "kafka://$broker/$1?end=latest" --to "$1" 2>>kafka.log; }
