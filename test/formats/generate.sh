#!/usr/bin/env bash
# Generates the missing samples of a released format with the server and the SDK of its commit. See doc.go.
set -euo pipefail

if (($# < 1 || $# > 2)); then
	echo "usage: $0 RELEASED_COMMIT [OUTPUT_DIRECTORY]" >&2
	exit 2
fi

formats_directory=$(cd "$(dirname "$0")" && pwd)
repository=$(git -C "$formats_directory" rev-parse --show-toplevel)
commit=$(git -C "$repository" rev-parse --verify "$1^{commit}")
output_directory=${2:-$formats_directory/testdata}
mkdir -p "$output_directory"
output_directory=$(cd "$output_directory" && pwd)

checkout=$(mktemp -d)
trap 'rm -rf "$checkout"' EXIT
git -C "$repository" archive "$commit" | tar -x -C "$checkout"
version=$(grep -rhE --include='*.go' '^const FormatVersion = [0-9]+$' "$checkout/internal" | grep -oE '[0-9]+')

# The format 1 release has the flat layout, with the tests and their helpers directly under internal/.
if [[ -d $checkout/internal/testbed ]]; then
	is_flat_layout=true
	cd "$checkout/internal/formats"
else
	is_flat_layout=false
	cd "$checkout/test/formats"
fi

# convert_to_flat_layout FILE... replaces import paths and testbed names with those of the flat layout.
convert_to_flat_layout() {
	sed -i.original \
		-e 's|/internal/testutil/|/internal/|' \
		-e 's|/test/formats/|/internal/formats/|' \
		-e 's|testbed\.StartServerOn(|testbed.ServeOn(|g' \
		-e 's|testbed\.StartServer(|testbed.Serve(|g' \
		-e 's|testbed\.StartWorker(|testbed.Work(|g' \
		-e 's|testbed\.WaitUntil(|testbed.Eventually(|g' \
		"$@"
}

# copy_samples NAME copies testdata/NAME out of the checkout. It fails if a skipped test left that incomplete.
copy_samples() {
	if [[ ! -f testdata/$1/backup ]]; then
		echo "testdata/$1 was not generated; is PostgreSQL installed?" >&2
		exit 1
	fi
	cp -R "testdata/$1" "$output_directory/$1"
	echo "generated $output_directory/$1"
}

if [[ ! -e $output_directory/v$version ]]; then
	rm -rf "testdata/v$version"
	go test -count=1 -run '^TestMakeSamples$' . -make-samples
	copy_samples "v$version"
fi

if [[ ! -e $output_directory/v$version-inflight ]]; then
	# The only code that does not come from the released commit.
	rm -rf workload generator "testdata/v$version-inflight"
	cp -R "$formats_directory/workload" "$formats_directory/generator" .
	if $is_flat_layout; then
		convert_to_flat_layout workload/*.go generator/*.go
	fi
	go test -count=1 ./generator -commit "$commit" -output-directory "$PWD/testdata/v$version-inflight"
	copy_samples "v$version-inflight"
fi
