# shellcheck shell=bash disable=SC2154
# The tests of the cache and of pullgate start Redis servers of their own.
export PATH=$tools/redis/bin:$PATH

if have redis-server || have valkey-server; then
	:
elif can_apt; then
	# Debian's redis-server package adds only a system service and this link to the program in redis-tools.
	have redis-check-rdb || from_debian redis-tools
	say "Linking Debian's Redis server into .tools/redis"
	mkdir -p "$tools/redis/bin"
	ln -sf "$(command -v redis-check-rdb)" "$tools/redis/bin/redis-server"
elif have micromamba; then
	from_conda redis redis-server
else
	die "install redis-server or valkey-server, or give this script root, sudo or micromamba to do it"
fi
