# Real client libraries and applications in Python, JavaScript, Ruby and Go, each with its own test
# runner and linter.

CLIENTS := tests/clients
VENV := $(CURDIR)/target/venv
NODE_MODULES := $(CLIENTS)/node_modules/.package-lock.json
PYTHON := SLOTWISE=$(CURDIR)/target/debug/slotwise $(VENV)/bin/python -B
# Runs the rest of the line with REDIS_URL naming a fresh slotwise.
SERVED := $(PYTHON) $(CURDIR)/$(CLIENTS)/server.py

.PHONY: debug-server clients clients-node clients-ruby clients-go lint-python lint-clients
compat: clients clients-node clients-ruby clients-go lint-clients

clients clients-node clients-ruby clients-go: debug-server $(VENV)/installed

# Built as the tests build it, since other flags would build the dependencies again.
debug-server:
	cargo test --workspace --locked --test compat --no-run

$(VENV)/installed: $(CLIENTS)/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q -r $<
	touch $@

$(NODE_MODULES): $(CLIENTS)/package-lock.json
	cd $(CLIENTS) && npm ci --silent --ignore-scripts --no-audit --no-fund

clients: $(MISSING_PEERS) $(NODE_MODULES) \
		$(patsubst %,$(DEBIAN)/%/unpacked,nutcracker prometheus prometheus-redis-exporter)
	$(PYTHON) -m unittest discover $(CLIENTS)

clients-node: $(NODE_MODULES)
	cd $(CLIENTS) && $(SERVED) node --test --test-timeout=120000 node/*.test.js

# Debian's Ruby looks for its libraries under /usr, unless it is told otherwise.
RUBY_ROOT := $(DEBIAN)/ruby/usr
ruby_paths = $$(ls -d $(addprefix $(RUBY_ROOT)/,$1) 2>/dev/null | paste -sd:)
WITH_RUBY := env PATH="$(RUBY_ROOT)/bin:$$PATH" LD_LIBRARY_PATH="$(call ruby_paths,lib/*-gnu)" \
	RUBYLIB="$(call ruby_paths,lib/ruby/vendor_ruby lib/ruby/[0-9]* lib/*-gnu/ruby/[0-9]*)" \
	GEM_PATH="$(call ruby_paths,share/rubygems-integration/* lib/ruby/gems/*):"
$(DEBIAN)/ruby/unpacked: PACKAGES = ruby ruby-sidekiq rubocop

# One of RuboCop's libraries looks for its data here.
$(RUBY_ROOT)/lib/ruby/data: | $(DEBIAN)/ruby/unpacked
	mkdir -p $(@D) $(RUBY_ROOT)/share/ruby-unicode-display-width
	ln -s ../../share/ruby-unicode-display-width $@

clients-ruby: $(DEBIAN)/ruby/unpacked
	$(SERVED) $(WITH_RUBY) ruby $(CLIENTS)/sidekiq/sidekiq_test.rb

WITH_GO := env PATH="$(DEBIAN)/go/usr/bin:$$PATH" GOPATH=$(DEBIAN)/go/usr/share/gocode \
	GOCACHE=$(DEBIAN)/go/cache GO111MODULE=off
$(DEBIAN)/go/unpacked: PACKAGES = golang-go golang-github-gomodule-redigo-dev

clients-go: $(DEBIAN)/go/unpacked
	cd $(CLIENTS)/redigo && $(SERVED) $(WITH_GO) go test -count=1 -timeout=120s

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check --no-cache tests
	$(VENV)/bin/ruff format --no-cache --check tests

lint-clients: $(NODE_MODULES) $(RUBY_ROOT)/lib/ruby/data $(DEBIAN)/go/unpacked
	cd $(CLIENTS) && node_modules/.bin/eslint --max-warnings 0
	cd $(CLIENTS)/sidekiq && $(WITH_RUBY) ruby -S rubocop --cache false --format quiet
	cd $(CLIENTS)/redigo && $(WITH_GO) go vet && ! $(WITH_GO) gofmt -l . | grep .
