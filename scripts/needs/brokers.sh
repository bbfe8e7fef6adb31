# shellcheck shell=bash disable=SC2154
# The message brokers that the trigger tests start: Azurite and RabbitMQ.
export PATH=$tools/rabbitmq/bin:$PATH

need_azurite() {
	local directory=internal/testutil/brokertest/azurite
	[[ $directory/node_modules/.package-lock.json -nt $directory/package-lock.json ]] && return
	say "Installing Azurite into $directory/node_modules"
	(cd "$directory" && npm ci --ignore-scripts --loglevel=error)
}

# Installed, Debian's packages would start a broker and Erlang's port mapper on every interface, now and at
# each boot. So they are only unpacked.
unpack_rabbitmq() (
	local directory=$tools/rabbitmq packages package program
	from_debian openssl procps # what Erlang needs beyond a base system
	say "Unpacking Debian's RabbitMQ and Erlang into .tools/rabbitmq"
	mapfile -t packages < <(apt-cache depends --recurse --important rabbitmq-server | grep '^erlang-' | grep -v hipe)
	rm -rf "$directory"
	mkdir -p "$directory/bin"
	cd "$directory"
	apt-get download -qq -o APT::Sandbox::User="$(id -un)" rabbitmq-server "${packages[@]}"
	for package in *.deb; do
		dpkg-deb -x "$package" .
		rm "$package"
	done
	sed -i "s|=/usr/lib/erlang\$|='$directory/usr/lib/erlang'|" usr/lib/erlang/erts-*/bin/erl
	for program in "$directory"/usr/lib/erlang/erts-*/bin/{epmd,erl} "$directory"/usr/lib/rabbitmq/lib/*/sbin/rabbitmq-server; do
		printf '#!/bin/sh\nexec "%s" "$@"\n' "$program" >"bin/${program##*/}"
	done
	chmod +x bin/*
)

need_rabbitmq() {
	if have epmd && { have rabbitmq-server || [[ -x /usr/lib/rabbitmq/bin/rabbitmq-server ]]; }; then
		return
	elif can_apt; then
		unpack_rabbitmq
	elif have micromamba; then
		from_conda rabbitmq rabbitmq-server
	else
		die "install rabbitmq-server, or give this script root, sudo or micromamba to do it"
	fi
}

need_azurite
need_rabbitmq
