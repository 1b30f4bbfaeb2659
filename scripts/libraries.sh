#!/usr/bin/env bash
# Installs what the Java and Go libraries need, then builds, lints and unit-tests them, and leaves the conformance
# suite's drivers in build/libraries. A step that has passed with the same files and tools is not run again.
# --full adds Go's race detector, Spring Boot 4, the other supported versions of Jedis and go-redis, and the benchmarks'
# programs. --bench only builds those, in build/libraries-bench.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

[[ ${1:-} =~ ^(|--full|--bench)$ ]] || { echo "usage: scripts/libraries.sh [--full | --bench]" >&2 && exit 2; }
root=$PWD
toolchain=go1.26.8 # The libraries need 1.24; the linter and the newest go-redis need more.
staticcheck=honnef.co/go/tools/cmd/staticcheck@v0.8.2

need_packages git redis-tools ca-certificates
if ! [[ $(javac -version 2>&1) =~ ^javac\ (1[7-9]|[2-9][0-9]) ]]; then need_packages openjdk-17-jdk-headless; fi
command -v mvn >/dev/null || need_packages maven

# Debian 12 has Go 1.19, which cannot fetch a newer one by itself. The module proxy has each release as a module.
if [[ $(printf '%s\n' go1.26 "$(go env GOVERSION 2>/dev/null)" | sort -V | head -1) != go1.26 ]]; then
  release=golang.org/toolchain@v0.0.1-$toolchain.linux-$(dpkg --print-architecture)
  if [[ ! -x $cache/$toolchain/bin/go ]]; then
    command -v go >/dev/null || need_packages golang-go
    (cd / && go mod download "$release")
    mkdir -p "$cache" && rm -rf "${cache:?}/$toolchain"
    cp -r --no-preserve=mode "$(go env GOMODCACHE)/$release" "$cache/$toolchain"
    chmod -R +x "$cache/$toolchain"/{pkg/tool,bin}
  fi
  PATH=$cache/$toolchain/bin:$PATH
  unset GOROOT
fi

export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}"
maven() { mvn --batch-mode --quiet "$@"; }

# Runs a function, which fills $out, unless it has passed with the same content of the paths that follow.
step() {
  local name=$1 digest
  shift
  digest=$({
    go version && javac -version 2>&1
    git ls-files -z --cached --others --exclude-standard scripts/libraries.sh "$@" | xargs -0 sha256sum
  } | sha256sum | cut -c1-16)
  out=$cache/libraries/$name-$digest
  if [[ ! -e $out/passed ]]; then
    echo "Libraries: $name"
    rm -rf "$out" && mkdir -p "$out"
    "$name"
    touch "$out/passed"
  fi
  touch "$out"
}

go_library() {
  local module
  if gofmt -l clients/go examples/go tests/conformance/go | grep .; then echo "Run gofmt -w on these." >&2 && exit 1; fi
  [[ -x $cache/$staticcheck/staticcheck ]] || GOBIN=$cache/$staticcheck go install "$staticcheck"
  for module in clients/go examples/go tests/conformance/go; do
    (cd "$module" && go vet ./... && "$cache/$staticcheck/staticcheck" ./...)
  done
  go -C clients/go test ./...
  go -C tests/conformance/go build -o "$out/driver"
  go -C examples/go build -o "$out/shop"
}

# Copies a module's jar and those that it needs to $1. The rest of the arguments go to Maven.
copy_jars() {
  maven -f clients/java package dependency:copy-dependencies -DskipTests -DincludeScope=runtime \
    -DoutputDirectory="$1" --also-make --projects "${@:2}"
  cp "clients/java/$2"/target/*.jar "$1"
}

java_library() {
  rm -rf clients/java/*/target
  maven -f clients/java --non-recursive checkstyle:check
  maven -f clients/java package -Dmaven.compiler.failOnWarning
  copy_jars "$out" core
  javac -J-XX:TieredStopAtLevel=1 -Xlint:all,-path,-classfile -Werror -cp "$out/*" -d "$out/classes" tests/conformance/*.java
  jar --create --file "$out/driver.jar" -C "$out/classes" .
}

benchmarks() {
  (cd clients/go/bench && go vet ./... && go test -c -o "$out/cached.test" && go build -o "$out/sale" ./sale)
  copy_jars "$out/java" bench -Pbench
}

# The libraries are built once, as a user builds them, and then run with each version.
other_versions() {
  local jedis
  go -C clients/go test -race ./...
  (cd clients/go/bench && "$cache/$staticcheck/staticcheck" ./...)
  cp -r tests/conformance/go "$out/go"
  (cd "$out/go" && go mod edit -replace "keyheat=$root/clients/go" && go get github.com/redis/go-redis/v9@v9.24.1 &&
    go build -race -o driver)
  for jedis in 5.2.0 7.5.3 8.0.2; do
    cp -rL build/libraries/java "$out/jedis-$jedis" && rm "$out/jedis-$jedis"/jedis-*.jar
    maven -f clients/java --non-recursive dependency:copy -Dartifact="redis.clients:jedis:$jedis" \
      -DoutputDirectory="$out/jedis-$jedis"
  done
  maven -f clients/java install -DskipTests
  maven -f clients/java/spring-boot-starter surefire:test -Dspring-boot.version=4.1.4
  rm -rf examples/java/target
  maven -f examples/java package
  cp examples/java/target/shop.jar "$out"
}

link() { mkdir -p "$(dirname "$1")" && ln -sfn "$out" "$1"; }

if [[ ${1:-} != --bench ]]; then
  step go_library clients/go examples/go tests/conformance/go
  link build/libraries/go
  step java_library clients/java clients/go/internal/shared examples/java 'tests/conformance/*.java'
  link build/libraries/java
fi
if [[ -n ${1:-} ]]; then
  step benchmarks clients/go clients/java
  link build/libraries-bench
fi
if [[ ${1:-} == --full ]]; then
  step other_versions clients/go clients/java examples/java tests/conformance/go 'tests/conformance/*.java'
  link build/libraries/other
fi
find "$cache/libraries" -mindepth 1 -maxdepth 1 -mtime +7 -exec rm -rf {} +
