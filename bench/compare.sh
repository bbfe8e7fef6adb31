#!/usr/bin/env bash
# Prints the table of docs/performance.md: Perdure beside the best peer for each
# workload, in turns, as the median of three runs. An argument picks rows by a pattern.
# Needs the peers: ./install.sh DIR && . DIR/env.sh
set -euo pipefail
cd "$(dirname "$0")"
go build -o bench .

rate() { ./bench "$@" | tee -a /dev/stderr | sed -E 's/.*"ops_per_s":([0-9.]+).*/\1/'; }
median() { printf '%s\n' "$@" | sort -g | sed -n 2p; }

# The last column caps the operations: Temporal refuses more than 10,000 signals to one workflow.
echo '| Workload | Transport | Perdure | Peer | Its rate | Ratio |'
echo '|---|---|--:|---|--:|--:|'
grep -E "${1:-.}" <<'END' |
sequence 64 stream restate
spread 64 stream restate
transfer 64 stream dbos
hot 64 stream temporal gogc=400 8000
fanout 1 stream restate steps=call
chain 1 stream dbos
sequence 1 stream dbos
sequence 64 embedded restate
sequence 64 standard restate
sequence 64 stream,store=postgres dbos
END
	while read -r workload clients via peer options most; do
		ours=() theirs=()
		for _ in 1 2 3; do
			ours+=("$(rate -workload "$workload" -c "$clients" -peer perdure -opt "via=$via" -n "${most:-0}")")
			theirs+=("$(rate -workload "$workload" -c "$clients" -peer "$peer" -opt "$options" -n "${most:-0}")")
		done
		awk -v row="| \`$workload -c $clients\` | ${via/,store=postgres/ on PostgreSQL}" -v peer="$peer${options:+, \`$options\`}" \
			-v a="$(median "${ours[@]}")" -v b="$(median "${theirs[@]}")" \
			'function rate(r) { return sprintf(r < 100 ? "%.1f" : "%.0f", r) }
			BEGIN { printf "%s | %s | %s | %s | %.1fx |\n", row, rate(a), peer, rate(b), a / b }'
	done
