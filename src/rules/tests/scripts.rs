//! The shell beyond plain words, as the rules judge it.

use super::*;

const COMMIT: &str =
    "git commit -m \"$(cat <<'EOF'\nfix(cli): don't run `x`\n\nrm -rf x was wrong > /\nEOF\n)\"";

#[test]
fn shell_as_models_write_it_can_be_allowed() {
    let disk = Disk::with(&["src/a.rs", "src/b.rs"]);
    let lines = ["careful command cargo test", "careful command git commit", "allow reads true"];
    #[rustfmt::skip]
    disk.check(&lines, Allow, &[
        COMMIT, "git commit -F - <<'EOF'\n$(rm x)\nEOF", "# Test it\ncargo test # all", "cargo test src/*.rs",
        "cd src && cargo test", "cd src && cd .. && cargo test", "cd ~/../app && cargo test",
        "CI=1 RUST_LOG=debug cargo test", "export CI=1; cargo test", "env CI=1 timeout 60 cargo test",
        "cargo test > /tmp/watchdeck-test.log 2>&1; tail /tmp/watchdeck-test.log", "cargo test &>/dev/null",
        "cargo test | tee /tmp/watchdeck-test.log", "cargo test; echo \"exit $?\"", "git -C src commit",
        "for f in src/*.rs; do wc -l \"$f\"; done", "d=src; ls $d", "(cd src && ls) | head", "time cargo test",
        "if [ -f a ]; then cat a; else echo no; fi", "echo \"at $(git rev-parse HEAD)\"", "wc -l < src/a.rs",
    ]);
    #[rustfmt::skip]
    disk.check(&lines, Ask, &[
        "git commit -m \"$(cat <<EOF\n$(touch x)\nEOF\n)\"", "git commit -m \"$(cat <<'EOF'\nx\nEOF\ntouch y\n)\"",
        "git commit -m \"$(cat <<'EOF'\na)\"; touch x; echo \"$(\nEOF\n)\"", "git commit -m \"$(cat .env)\"",
        "git commit -F - <<EOF\n`touch x`\nEOF", "git commit -F - <<'EOF'\nx\nEOF\ntouch x",
        "PATH=. cargo test", "PATH=.; ls", "path=.; ls", "LD_PRELOAD=x ls", "LANG=./x ls", "GIT_DIR=x; git status",
        "env PATH=. cargo test", "export PATH=.; cargo test", "x=rm; $x a", "ls $UNSET", "echo $TOKEN",
        "f=.env; cat $f", "f='a /etc/passwd'; cat $f", "false && f=a; cat /$f", "echo \"$(touch x)\"",
        "cargo test > log", "cargo test > ~/log", "cargo test > ../other/log", "cargo test > /tmp/../etc/x",
        "cargo test | tee log", "tail /tmp/watchdeck-test.log", "wc < /etc/passwd", "wc < .env",
        "false && cargo test > /tmp/watchdeck-test.log; tail /tmp/watchdeck-test.log",
        "cargo test >> /tmp/watchdeck-test.log; tail /tmp/watchdeck-test.log", "cd ../other && cargo test",
        "cd src; cd ..; cargo test", "cd ~ && cargo test", "git -C ../other commit", "cargo test &",
        "for f in a b; do cd src; done; ls", "for PATH in .; do ls; done", "while true; do ls; done",
    ]);
}

#[test]
fn a_rule_without_unless_warned_gains_nothing_that_is_warned_of() {
    let disk = Disk::with(&[".env", "a.o"]);
    let lines = ["allow command rm", "allow command cat", "allow command git commit"];
    disk.check(&lines, Allow, &["rm -rf /", "cat .env", "cat *.o", COMMIT]);
    disk.check(
        &lines,
        Ask,
        &["rm -rf ~", "rm *.o", "cat .e*", "cd src && cat a", "timeout 1 cat a"],
    );
}

#[test]
fn a_command_may_run_in_another_worktree_of_the_project() {
    let disk = Disk::with(&["../fix/.git", "../posing/.git", ".git/worktrees/fix/gitdir"]);
    let pointer = disk.root.join("fix/.git").display().to_string();
    fs::write(disk.root.join("app/.git/worktrees/fix/gitdir"), pointer).unwrap();
    let lines = ["careful command cargo test", "allow reads true"];
    disk.check(&lines, Allow, &["cd ../fix && cargo test | tail"]);
    disk.check(&lines, Ask, &["cd ../posing && cargo test", "cd ../fix && ls", "cd ../fix"]);

    let home = disk.root.join("home");
    let in_dotfiles = Place::new(&home.join("app"), Some(&home), &[], false).in_project(&home);
    check_commands_in(&in_dotfiles, &lines, Ask, &["cd .. && cargo test"]);
}

#[test]
fn a_deny_rule_passes_over_prose_that_no_shell_will_read() {
    let lines = ["deny command rm -rf", "careful command git", "careful command gh"];
    #[rustfmt::skip]
    check_commands(&lines, Allow, &[
        COMMIT, "git commit -F - <<'EOF'\nrm -rf x\nEOF", "gh pr create -F - <<EOF\nrm -rf x\nEOF",
    ]);
    let unclear = format!("{COMMIT} && git push $REMOTE");
    check_commands(&lines, Ask, &["cat > notes.md <<'EOF'\nrm -rf x\nEOF", &unclear]);
    #[rustfmt::skip]
    check_commands(&lines, Deny, &[
        "bash <<'EOF'\nrm -rf x\nEOF", "cat <<'EOF' | sh\nrm -rf x\nEOF", "cat <<'EOF' | at now\nrm -rf x\nEOF",
        "cat > x.sh <<'EOF'\nit's\nrm -rf x\nEOF", "cat > x.txt <<'EOF'\nrm -rf x\nEOF\nsh x.txt",
        "git commit -F - <<EOF\n$(rm -rf x)\nEOF", "git commit -F - <<'EOF'\nx\nEOF\nrm -rf x",
        "sh -c \"$(cat <<'EOF'\nrm -rf x\nEOF\n)\"", "ssh host <<'EOF'\nrm -rf x\nEOF", "cat <<'A B'\nit's\nrm -rf x",
        "f=-rf; rm $f x", "for f in -rf; do rm $f x; done", "doppler run -- rm -rf x", "npx -y rm -rf x",
        "git rebase --exec \"$(cat <<'EOF'\nrm -rf x\nEOF\n)\"", "(cat <<'EOF'\nrm -rf x\nEOF\n) | at now",
        "cat > x.txt <<'EOF'\nrm -rf x\nEOF\nmake -f x.txt", "git commit ${x:-<<EOF }\nrm -rf x\nEOF",
    ]);
}

#[test]
fn a_script_that_multiplies_its_work_is_not_followed() {
    let loops = "for a in 0 1 2 3 4 5 6 7 8 9; do ".repeat(9) + "x=1; " + &"done; ".repeat(9);
    let doubling = format!("a=xxxxxxxx; {}", "a=$a$a; ".repeat(40));
    Disk::with(&[]).check(&["allow reads true"], Ask, &[&(loops + "ls"), &(doubling + "ls")]);
}

#[test]
fn a_shell_that_has_moved_may_be_in_any_folder_on_its_way() {
    let disk = Disk::with(&["a/b/file", "b/file"]);
    let folders = folders_after("cd -P a && ls; cd nowhere; cd b; cd /", &disk);
    assert_eq!(folders.unwrap(), ["a", "a/b", "b"].map(PathBuf::from));
}

#[test]
fn after_a_computed_cd_a_shell_may_be_wherever_that_matters() {
    let disk = Disk::with(&["a/b/link -> ../../../other", "keys/.env", "plain/file"]);
    for script in ["cd $d", "cd \"$(echo a)\"", "cd `echo a`/b", "pushd ke*", "cd \"$(pwd)/plain\""]
    {
        let folders = folders_after(script, &disk);
        assert_eq!(folders.unwrap(), ["a", "a/b", "keys"].map(PathBuf::from), "{script}");
    }
    let many = Vec::from_iter((0..201).map(|number| format!("{number}/.env")));
    let disk = Disk::with(&Vec::from_iter(many.iter().map(String::as_str)));
    assert_eq!(folders_after("cd $d", &disk), None);
}

fn folders_after(script: &str, disk: &Disk) -> Option<Vec<PathBuf>> {
    let found = Whereabouts::after(&folders_entered(script), &disk.place);
    found.is_complete.then(|| found.folders.into_iter().map(|it| it.relative.unwrap()).collect())
}
