# Programs from Debian for the tests, unpacked under target/ rather than installed: that needs no
# root, and starts no service.
#
# Depend on $(DEBIAN)/NAME/unpacked. The package NAME, and whichever of its dependencies this host
# lacks, then lie under $(DEBIAN)/NAME as they would under /.

DEBIAN := $(CURDIR)/target/debian
APT := apt-get -qq -o Dir::State::Lists=$(DEBIAN)/.lists -o Debug::NoLocking=yes \
	-o APT::Sandbox::User=$(shell id -un)

$(DEBIAN)/.lists/updated:
	mkdir -p $(@D)/partial
	$(APT) update
	touch $@

# PACKAGES, set for one such target, unpacks several packages together.
$(DEBIAN)/%/unpacked: | $(DEBIAN)/.lists/updated
	rm -rf $(@D)
	mkdir -p $(@D)/debs/partial
	$(APT) -o Dir::Cache::Archives=$(@D)/debs install --download-only --reinstall \
		--no-install-recommends $(or $(PACKAGES),$*)
	for deb in $(@D)/debs/*.deb; do dpkg-deb -x $$deb $(@D) || exit; done
	rm -r $(@D)/debs
	touch $@
