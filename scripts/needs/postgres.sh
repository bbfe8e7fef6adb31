# shellcheck shell=bash disable=SC2154
# The tests of the PostgreSQL store and of the cluster start servers of their own, and PgBouncer.
export PATH=$tools/postgres/bin:$tools/pgbouncer/bin:$PATH

# Debian's package would make a database cluster and start it, now and at each boot, unless told not to.
install_postgres() {
	local setting=/etc/postgresql-common/createcluster.d/perdure-test.conf as_root=(env) status=0
	((EUID == 0)) || as_root=(sudo)
	from_debian postgresql-common
	"${as_root[@]}" mkdir -p "${setting%/*}"
	echo 'create_main_cluster = false' | "${as_root[@]}" tee "$setting" >/dev/null
	from_debian postgresql || status=$?
	"${as_root[@]}" rm "$setting"
	return "$status"
}

# This package always starts a service. So it is only unpacked.
unpack_pgbouncer() (
	local directory=$tools/pgbouncer libraries
	from_debian --no-upgrade openssl # this also fetches the lists that the next line reads
	mapfile -t libraries < <(apt-cache depends pgbouncer | awk '$1 == "Depends:" && $2 ~ /^lib/ { print $2 }')
	from_debian --no-upgrade "${libraries[@]}"
	say "Unpacking Debian's PgBouncer into .tools/pgbouncer"
	rm -rf "$directory"
	mkdir -p "$directory/bin"
	cd "$directory"
	apt-get download -qq -o APT::Sandbox::User="$(id -un)" pgbouncer
	dpkg-deb -x pgbouncer*.deb .
	rm pgbouncer*.deb
	ln -s ../usr/sbin/pgbouncer bin/
)

if [[ -n ${PERDURE_TEST_PGBIN:-} ]] || have pg_ctl || compgen -G '/usr/lib/postgresql/*/bin/pg_ctl' >/dev/null; then
	:
elif can_apt; then
	install_postgres
elif have micromamba; then
	from_conda postgres postgresql
else
	die "install PostgreSQL 14 or newer, or give this script root, sudo or micromamba to do it"
fi

if have pgbouncer || [[ -x /usr/sbin/pgbouncer ]]; then
	:
elif can_apt; then
	unpack_pgbouncer
else
	die "install PgBouncer, or give this script root or sudo on Debian to do it"
fi
