PREFIX ?= $(HOME)/.local

export CGO_ENABLED := 0

.PHONY: build demo install test bench corpus lint generate box-programs

build:
	go build -o bin/ ./cmd/policyd ./cmd/policyd-hook

demo: box-programs build
	@scripts/need git curl
	@go run ./examples/demo -bin bin

# A daemon that is already running is of the old version, so it is stopped; the next client starts the new one.
install: box-programs build
	install -d "$(PREFIX)/bin"
	install -m 755 bin/policyd bin/policyd-hook "$(PREFIX)/bin"
	"$(PREFIX)/bin/policyd" stop
	"$(PREFIX)/bin/policyd" install --yes
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "Add $(PREFIX)/bin to your PATH to use the policyd command." ;; esac

# Go's test cache cannot see the binaries that the end-to-end tests build, hence -count=1.
test: box-programs
	@scripts/need git curl ps tmux sshd wget node npm venv cargo javac gh
	@set -e; for tool in claude codex node pi; do scripts/tool $$tool >/dev/null; done
	go test -count=1 -timeout 14m ./...

bench: box-programs build
	@scripts/need git curl ps
	@go run ./test/bench -bin bin -codex "$$(scripts/tool codex)"

corpus:
	@go build -o bin/ ./test/corpus && bin/corpus "$(CASES)"

lint:
	@scripts/lint

generate:
	@set -e; for tool in protoc-gen-go protoc-gen-go-grpc buf; do \
		path=$$(scripts/tool $$tool); PATH=$${path%/*}:$$PATH; \
	done; buf generate
	go generate ./...

box-programs:
	@scripts/need bwrap nsenter
