#!/bin/sh
# Turns a new repository into the project that the commands in docs/ assume: it has the files and programs that
# they name, a remote, and three iterations behind it. When a page names another file or program, add it here.
set -eu

# The agent does one piece of work and says that the goal is met. In any other role it asks for a person.
cat >"$HOME/bin/claude" <<'END'
#!/bin/sh
case " $* " in
*" --version "*) echo "2.1.358 (Claude Code)" && exit ;;
*" auth status "*) echo '{"loggedIn":true}' && exit ;;
esac
touch "$HOME/called"
case $LOOPTY_ROLE in
work) echo $$ >"work-$$" && reply='Work\nLOOPTY: DONE' ;;
wrapup) reply='Work\n## What was attempted\nWork.' ;;
*) reply='LOOPTY: BLOCKED What next?' ;;
esac
printf '{"type":"result","subtype":"success","total_cost_usd":0.1,"result":"%s"}\n' "$reply"
END
chmod +x "$HOME/bin/claude"

# Every other program succeeds, and prints a number for the commands that want one.
for program in cargo gitleaks go jq mail make node npm npx pytest; do
	printf '#!/bin/sh\necho "1000 ns/op"\n' >"$HOME/bin/$program"
	chmod +x "$HOME/bin/$program"
done
cp "$HOME/bin/make" size.sh
cp "$HOME/bin/claude" my-agent

mkdir -p docs/wishes
for file in spec.md docs/wishes/export.md; do
	echo "Export the data as CSV." >"$file"
done
for file in plan.md PLAN.md TODO.md docs/plan.md; do
	echo "- [ ] Export the data as CSV" >"$file"
done
printf 'test:\n\ttrue\n' >Makefile

git add -A
git commit -q -m "Add the files that the docs name"
git clone -q --bare . ../origin.git
git remote add origin ../origin.git
git fetch -q origin

# shellcheck disable=SC2016 # the agent's shell expands it
loopty -q -n 3 --no-wrapup --agent 'echo done >"step-$LOOPTY_ITERATION"'
