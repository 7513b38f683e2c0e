#!/usr/bin/env bash
# Times --base --only-changed from an edit to its verdict, for ten planted bugs and five harmless edits. Run it from the
# top of the checkout, after make build. Its arguments are further flags of sawhorse run. It goes on where it stopped.
set -euo pipefail

declare -r results=_artifacts-bench/changes sawhorse="${SAWHORSE:-bin/sawhorse}"
declare -r tree="${TMPDIR:-/tmp}/sawhorse-changes-$$" edited=pkg/controllers/nodeclaim/expiration/controller.go
declare -ra flags=("$@")
mkdir -p "$results"
mkdir "$tree"
trap 'rm -rf "$tree"' EXIT

karpenter="$(GOTOOLCHAIN=auto go list -m -f '{{.Dir}}' sigs.k8s.io/karpenter)"
cp -R "${karpenter:?run make build first}/." "$tree"
chmod -R u+w "$tree"
git -C "$tree" init --quiet
git -C "$tree" add --all
# With a fixed date it is the same commit each time, whose coverage is then in the cache.
GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z \
  git -C "$tree" -c user.name=Sawhorse -c user.email=sawhorse@example.com -c commit.gpgsign=false commit --quiet --message=Base

check() {
  "$sawhorse" run --karpenter="$tree" --base=HEAD --only-changed --artifacts="$results/$1" ${flags[@]+"${flags[@]}"}
}

# measure takes a name, and a command that makes the edit in the tree.
measure() {
  local -r name="$1"
  local -i status=0 began=$SECONDS
  if [[ ! -f "$results/$name.txt" ]]; then
    (cd "$tree" && "${@:2}")
    check "$name" >"$results/$name.log" 2>&1 || status=$?
    ((status < 2)) || { tail "$results/$name.log" && exit "$status"; }
    echo "$((SECONDS - began)) s, status $status: $name $(grep -m1 '^caused: ' "$results/$name.log" || true)" >"$results/$name.txt"
    git -C "$tree" checkout --quiet . && git -C "$tree" clean --quiet --force
  fi
  cat "$results/$name.txt"
}

check base

declare -ra bugs=("$PWD"/hack/mutants/bugs/*.patch)
for i in {0..9}; do # evenly spaced, so that nobody picks the easy ones
  bug="${bugs[i * ${#bugs[@]} / 10]}"
  measure "bug-$(basename "$bug" .patch)" git apply --unidiff-zero "$bug"
done
measure harmless-comment perl -pi -e 's|^func NewController|// It is small.\n$&|' "$edited"
measure harmless-test perl -pi -e 's|It\("should|It("must|' "${edited%/*}/suite_test.go"
measure harmless-docs perl -pi -e 's|Karpenter|karpenter|' README.md
measure harmless-log perl -pi -e 's|deleting expired nodeclaim|deleting an expired nodeclaim|' "$edited"
measure harmless-rename perl -pi -e 's/canAlwaysEvictUnhealthyPods(?= :=|,)/alwaysAllow/' pkg/utils/pdb/pdb.go
sort -n "$results"/bug-*.txt | awk '{ s[NR] = $1 } END { print "The median for a bug is " (s[int((NR + 1) / 2)] + s[int(NR / 2) + 1]) / 2 " s" }'
