#!/bin/sh
# Installs Apache Kafka's jars, and $1/bin/kafka-java, which runs a class of theirs.
# It needs Maven 3.10 and Java 25.
set -eu
mkdir -p "${1:-.cache/services}/bin"
dir=$(cd "${1:-.cache/services}" && pwd)
[ -x "$dir/bin/kafka-java" ] && exit
version=4.4.0
mkdir -p "$dir/kafka"
cat >"$dir/kafka/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test</groupId><artifactId>kafka</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$version</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>$version</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
POM
mvn --batch-mode --quiet --file "$dir/kafka/pom.xml" dependency:copy-dependencies -DoutputDirectory=libs -DexcludeArtifactIds=log4j-slf4j-impl
cat >"$dir/bin/kafka-java" <<'RUN'
#!/bin/sh
exec java -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$(dirname "$0")/../kafka/libs/*" "$@"
RUN
chmod +x "$dir/bin/kafka-java"
