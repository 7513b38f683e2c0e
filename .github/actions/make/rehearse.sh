#!/usr/bin/env bash
# Rehearses the edit that a pull request makes to the manifests in $MANIFESTS, which is a path within the checkout in
# the current directory. $BASE is the commit before the edit, and $FLAGS has further flags, one to a line.
set -euo pipefail

declare -r sawhorse="$1" manifests="${MANIFESTS:?}" base="${BASE:?there is no pull request, so set the input base to the commit before the edit}"
declare -a flags=()
while IFS= read -r flag; do
  [[ -z "$flag" ]] || flags+=("$flag")
done <<<"${FLAGS:-}"

scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

# GitHub takes a line of output that begins with :: for a command, and the output quotes the pull request.
token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
echo "::stop-commands::$token"

# The whole tree is checked out, since a kustomization may reach beyond its folder.
git cat-file -e --end-of-options "$base^{commit}" 2>/dev/null || git fetch --quiet --depth=1 --end-of-options origin "$base"
GIT_INDEX_FILE="$scratch/index" git read-tree --end-of-options "$base"
GIT_INDEX_FILE="$scratch/index" git checkout-index --all --prefix="$scratch/base/"

declare -i status=0
"$sawhorse" rehearse --filename="$scratch/base/$manifests" --then="./$manifests" --prune --artifacts="$ARTIFACTS" --summary="$scratch/summary" \
  ${flags[@]+"${flags[@]}"} 2>&1 | tee "$scratch/output" || status=$?
echo "::$token::"

if [[ -s "$scratch/summary" ]]; then
  cat "$scratch/summary"
else
  # Nothing in an indented block is markup.
  printf "## Sawhorse's rehearsal could not start\n\n"
  tail -n 200 "$scratch/output" | tr -d '\r' | sed 's/^/    /'
fi >>"$GITHUB_STEP_SUMMARY"
exit "$status"
