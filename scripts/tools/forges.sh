#!/bin/sh
# Installs a real Gitea, GNU parallel, and GitHub's published REST and GraphQL schemas, for the tests tagged "real".
set -eu
: "${LOOPTY_TOOLS:?set LOOPTY_TOOLS to the folder to install into}"
mkdir -p "$LOOPTY_TOOLS/bin"

for package in gitea=1.25.5 parallel=20260922; do
	name=${package%=*}
	[ -x "$LOOPTY_TOOLS/$name/bin/$name" ] || micromamba create -q -y -p "$LOOPTY_TOOLS/$name" -c conda-forge "$package"
	ln -sf "$LOOPTY_TOOLS/$name/bin/$name" "$LOOPTY_TOOLS/bin/$name"
done

# fetch PACKAGE PATH NAME keeps one file of an npm package, which unpacked whole is hundreds of megabytes.
fetch() {
	[ ! -s "$LOOPTY_TOOLS/github/$3" ] || return 0
	mkdir -p "$LOOPTY_TOOLS/github"
	(
		cd "$LOOPTY_TOOLS/github"
		archive=$(npm pack --silent "$1")
		tar -xzOf "$archive" "package/$2" >"$3.part"
		mv "$3.part" "$3"
		rm "$archive"
	)
}
fetch @octokit/openapi@24.0.0 generated/api.github.com.json rest.json
fetch @octokit/graphql-schema@16.0.0 schema.graphql schema.graphql
