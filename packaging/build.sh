#!/bin/sh
# build.sh PROGRAM DIRECTORY: makes a .deb and a tarball of PROGRAM in DIRECTORY.
# The program keeps its symbols, which its crash reports need.
set -eu
umask 022

program=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
version=$("$program" --version | cut -d ' ' -f 2)

# The manual, with the files that it refers to.
copy_manual() {
    mkdir -p "$1"
    cp -R README.md docs config "$1"
}

make_tarball() {
    name=slotwise-$version-linux-$(uname -m)
    install -D "$program" "$work/$name/bin/slotwise"
    copy_manual "$work/$name"
    tar -C "$work" --owner=0 --group=0 --sort=name -czf "$out/$name.tar.gz" "$name"
    echo "$out/$name.tar.gz"
}

make_deb() {
    root=$work/root
    install -D "$program" "$root/usr/bin/slotwise"
    install -D -m 644 config/slotwise.service "$root/lib/systemd/system/slotwise.service"
    install -D -m 640 config/slotwise.conf "$root/etc/slotwise/slotwise.conf"
    sed -i 's|^dir .*|dir /var/lib/slotwise|' "$root/etc/slotwise/slotwise.conf"
    copy_manual "$root/usr/share/doc/slotwise"
    size=$(du -sk "$root" | cut -f 1)

    install -D -t "$root/DEBIAN" packaging/debian/postinst packaging/debian/prerm \
        packaging/debian/postrm
    # dpkg-shlibdeps wants to be in a source package.
    install -D /dev/null "$work/debian/control"
    libraries=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/slotwise")
    architecture=$(dpkg --print-architecture)
    echo /etc/slotwise/slotwise.conf >"$root/DEBIAN/conffiles"
    sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$size/" \
        -e "s/@LIBRARIES@/${libraries#*=}/" packaging/debian/control >"$root/DEBIAN/control"
    deb=$out/slotwise_${version}_$architecture.deb
    dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$deb" >/dev/null
    echo "$deb"
}

make_tarball
make_deb
