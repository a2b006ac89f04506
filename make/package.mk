# Packages, and the tests that install them.

.PHONY: package test-packages lint-shell

package: build
	packaging/build.sh target/release/slotwise target/package

# The tests take the last commit. PACKAGE_PROFILE=release builds it as `make package` does.
PACKAGE_PROFILE ?= dev
TRIAL := $(CURDIR)/target/package-trial

$(DEBIAN)/packaging/unpacked: PACKAGES = shellcheck strace systemd

compat: test-packages
test-packages: $(MISSING_PEERS) $(DEBIAN)/packaging/unpacked $(DEBIAN)/redis-server/unpacked
	rm -rf $(TRIAL)
	cargo install --locked --git file://$(CURDIR) --rev $$(git rev-parse HEAD) slotwise \
		--profile $(PACKAGE_PROFILE) --target-dir target --root $(TRIAL)
	packaging/build.sh $(TRIAL)/bin/slotwise $(TRIAL)
	TRIAL=$(TRIAL) DEBIAN=$(DEBIAN) python3 -B -m unittest discover tests/packages

lint: lint-shell
lint-shell: $(DEBIAN)/packaging/unpacked
	git grep -lzIE '^#! ?/(usr/)?bin/(env )?(ba)?sh' -- ':!*.md' ':!*.rs' ':!*.py' \
		| xargs -0 $(DEBIAN)/packaging/usr/bin/shellcheck
