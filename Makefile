SHELL = bash
.SHELLFLAGS = -o pipefail -c
BIN ?= $(CURDIR)/bin
export CFGDRIVE_TEST_CACHE ?= $(HOME)/.cache/cfgdrive-test
WITH_BIN = CFGDRIVE_TEST_BIN=$(BIN)
E2E = ./test/e2e/... ./cmd/cfgdrive/internal/heat ./test/docs
ALL_TAGS = e2e,full,bench,conformance

.PHONY: example test cover deps e2e e2e-full conformance bench lint clean

include install.mk

example: build
	[ -d example ] || $(BIN)/cfgdrive init cfg01 example
	$(BIN)/cfgdrive build example/drive.yaml -o example/cfg01.iso

test: build
	$(WITH_BIN) go test -count=1 ./...

cover:
	scripts/cover

deps:
	scripts/e2e-deps

e2e: build deps
	$(WITH_BIN) go test -count=1 -timeout 60m -tags e2e $(E2E)

e2e-full: build deps
	$(WITH_BIN) go test -count=1 -timeout 120m -tags e2e,full $(E2E)

conformance: build deps
	$(WITH_BIN) go test -count=1 -timeout 30m -tags conformance ./test/conformance/...

BENCH ?= .
bench: build deps
	$(WITH_BIN) go test -timeout 60m -tags bench -run '^$$' -bench '$(BENCH)' -benchtime 1x ./test/bench | grep --line-buffered -v '^Benchmark'

lint:
	scripts/e2e-deps lint
	$(CFGDRIVE_TEST_CACHE)/bin/golangci-lint run --build-tags $(ALL_TAGS)
	go vet -tags $(ALL_TAGS) ./...
	git grep -lE -e '^#!.*\b(ba)?sh$$' -e '^# shellcheck shell=' -- ':!*.go' ':!*.md' ':!*.txtar' ':!*.yaml' ':!*/testdata/format1/*' | xargs shellcheck -x

clean:
	rm -rf bin dist
