//! The hub is killed, or a write fails, at one point after another. `fault.c` does that from
//! outside, so the binary has no switch for it.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::process::{Command, Output};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{files, home, said, sh};
use crate::support::scene::{self, Agent, has};
use crate::support::{Home, until};

const POINTS: u32 = 50;
const BEFORE: &str = "
    mkdir -p gone/deep to-file; for n in 1 2 3 4 5 6; do echo old > file$n; echo old > gone/deep/$n; done
    echo old > to-file/x; echo old > to-folder; ln -s a.txt link; echo old > tool";
const WORK: &str = "
    rm -r gone to-file to-folder link; mkdir -p new/deep to-folder
    for n in 1 2 3 4 5 6; do echo new $n > file$n; echo new $n > new/deep/$n; done
    echo new > to-file; echo new > to-folder/x; ln -s b.txt link; chmod +x tool";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill = 1,
    FailOnce,
    /// From that point on, all that needs room fails.
    FillDisk,
}

struct Saboteur<'home> {
    home: &'home Home,
    library: PathBuf,
    plan: File,
}

impl Saboteur<'_> {
    fn new(home: &Home) -> Saboteur<'_> {
        let library = home.root.join("fault.so");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/worktrees/fault.c");
        let built = Command::new("cc")
            .args(["-shared", "-fPIC", source, "-ldl", "-o"])
            .arg(&library)
            .status();
        assert!(built.unwrap().success());
        fs::write(home.root.join("plan"), [0; 16]).unwrap();
        let plan = File::options().read(true).write(true).open(home.root.join("plan")).unwrap();
        home.ok(&["hub", "stop"]);
        Saboteur { home, library, plan }
    }

    /// Every command goes through this, since any may start the hub.
    fn run(&self, args: &[&str]) -> Output {
        let mut command = self.home.command(args);
        command.env("LD_PRELOAD", &self.library).env("FAULT_PLAN", self.home.root.join("plan"));
        command.output().unwrap()
    }

    fn field(&self, number: u64) -> u32 {
        let mut bytes = [0; 4];
        self.plan.read_exact_at(&mut bytes, 4 * number).unwrap();
        u32::from_ne_bytes(bytes)
    }

    /// Also returns how many points the command has passed.
    fn run_with(&self, fault: Fault, at: u32, args: &[&str]) -> (Output, u32) {
        assert!(self.run(&["ls"]).status.success());
        self.plan.write_all_at(&[at, 0].map(u32::to_ne_bytes).concat(), 4).unwrap();
        self.plan.write_all_at(&(fault as u32).to_ne_bytes(), 0).unwrap();
        let output = self.run(args);
        self.plan.write_all_at(&[0; 4], 0).unwrap();
        let (count, hub) = (self.field(2), self.field(3));
        if fault == Fault::Kill && (1..=count).contains(&at) {
            until("the hub is dead", || !scene::is_alive(hub));
            // This starts the next hub, and waits for the session's own tasks.
            self.run(&["diff", "1"]);
        }
        (output, count)
    }

    /// One seeded point in each fiftieth of the command, or with `FUZZ` every point with every fault.
    fn points(&self, args: &[&str], mut reset: impl FnMut()) -> Vec<(Fault, u32)> {
        let mut count = |fault| {
            let (output, count) = self.run_with(fault, 0, args);
            assert!(output.status.success(), "{output:?}");
            reset();
            count
        };
        let (kills, fails) = (count(Fault::Kill), count(Fault::FailOnce));
        let faults = [
            (Fault::Kill, kills),
            (Fault::FailOnce, fails),
            (Fault::Kill, kills),
            (Fault::FillDisk, fails),
        ];
        assert!(fails >= POINTS, "only {fails} points");
        if std::env::var_os("FUZZ").is_some() {
            return faults[1..]
                .iter()
                .flat_map(|&(fault, all)| (1..=all).map(move |at| (fault, at)))
                .collect();
        }
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let point = |(part, (fault, all)): (u32, (Fault, u32))| {
            (fault, 1 + (part * all + random.next_u32() % all) / POINTS)
        };
        (0..POINTS).zip(faults.into_iter().cycle()).map(point).collect()
    }

    fn events(&self, kind: &str) -> usize {
        let events = String::from_utf8(self.run(&["events"]).stdout).unwrap();
        events.matches(&format!(r#""type":"{kind}""#)).count()
    }
}

/// The files, what git makes of them, and anything that lies about in git's folder.
fn state(home: &Home) -> impl PartialEq + std::fmt::Debug + use<> {
    let mut litter: Vec<_> =
        home.contents(&home.project.join(".git")).into_iter().map(|file| file.0).collect();
    litter.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("watchdeck-") || name.ends_with(".lock")
    });
    let git =
        [&["status", "--porcelain"][..], &["ls-files", "--stage"], &["rev-parse", "main^{tree}"]];
    (files(home, &home.project), git.map(|args| home.git(args)), litter)
}

/// Has `command` meet each fault. `reset` leads from after it to before it, and `event` is what
/// the session logs for it.
fn is_all_or_nothing(home: &Home, command: &[&str], event: &str, reset: impl Fn(&Saboteur)) {
    let (saboteur, before) = (Saboteur::new(home), state(home));
    let mut after = None;
    let points = saboteur.points(command, || {
        after = Some(state(home));
        reset(&saboteur);
    });
    let (after, mut logged, mut outcomes) = (after.unwrap(), saboteur.events(event), Vec::new());
    assert!(before != after && state(home) == before);
    for (fault, at) in points {
        let (output, _) = saboteur.run_with(fault, at, command);
        let (now, case) = (state(home), format!("{fault:?} at {at}: {output:?}"));
        assert!(now == before || now == after, "{case}\n{now:?}\nwas\n{before:?}");
        let is_done = now == after;
        assert!(output.status.success() == is_done || fault == Fault::Kill && is_done, "{case}");
        logged += usize::from(is_done);
        assert_eq!(saboteur.events(event), logged, "{case}");
        outcomes.push((fault == Fault::Kill, is_done));
        if is_done {
            reset(&saboteur);
        }
    }
    for outcome in [(true, false), (true, true), (false, false)] {
        assert!(outcomes.contains(&outcome), "no case of (killed, done) = {outcome:?}");
    }
    assert!(saboteur.run(command).status.success());
    assert_eq!(state(home), after);
}

fn busy_home() -> Home {
    let home = home();
    sh(&home.project, BEFORE);
    home.commit(&home.project, "more");
    home
}

/// Kills the hub at the first point at which `a.txt` is undone, and `b.txt` is not.
fn die_in_undo(home: &Home) {
    let saboteur = Saboteur::new(home);
    for at in 1.. {
        saboteur.run(&["ls"]);
        let plan = [Fault::Kill as u32, at, 0].map(u32::to_ne_bytes).concat();
        saboteur.plan.write_all_at(&plan, 0).unwrap();
        assert!(!saboteur.run(&["undo", "1", "--yes"]).status.success());
        saboteur.plan.write_all_at(&[0; 4], 0).unwrap();
        until("the hub is dead", || !scene::is_alive(saboteur.field(3)));
        if home.read("a.txt").is_some_and(|text| text != "agent\n") {
            break;
        }
    }
}

with_git! {
    fn a_merge_is_whole_or_not_at_all() {
        let home = busy_home();
        Agent::in_worktree(&home).does(&home, WORK);
        let (folder, base) = (home.folder("1"), home.git(&["rev-parse", "HEAD"]));
        home.write("theirs", "moved on\n");
        home.commit(&home.project, "by the user");
        let old = home.git(&["rev-parse", "HEAD"]);
        sh(&home.project, "echo staged >> b.txt; git add b.txt; echo local >> a.txt; echo x > untracked");
        is_all_or_nothing(&home, &["merge", "1"], "merge", |_| {
            sh(&home.project, &format!("git update-index -q --refresh; git read-tree -m -u HEAD {old}; git update-ref HEAD {old}"));
            home.git_in(&folder, &["reset", "-q", &base]);
        });
    }

    fn an_undo_is_whole_or_not_at_all() {
        let home = busy_home();
        sh(&home.project, "chmod 700 gone; chmod 600 file1");
        Agent::acp(&home).does(&home, WORK);
        is_all_or_nothing(&home, &["undo", "1", "--yes"], "undo", |saboteur| {
            let output = saboteur.run(&["undo", "1", "--redo", "--yes"]);
            assert!(output.status.success(), "{output:?}");
        });
    }

    fn files_are_swapped_from_another_file_system() {
        let home = busy_home();
        let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
        let git = elsewhere.path().join("git");
        sh(&home.project, &format!("mv .git {git:?}; ln -s {git:?} .git"));
        assert_ne!(git.metadata().unwrap().dev(), home.project.metadata().unwrap().dev());
        let before = files(&home, &home.project);
        Agent::acp(&home).does(&home, WORK);
        let (saboteur, after) = (Saboteur::new(&home), files(&home, &home.project));
        for at in (1..).step_by(7) {
            let (output, _) = saboteur.run_with(Fault::Kill, at, &["undo", "1", "--yes"]);
            if files(&home, &home.project) == before {
                assert!(at > POINTS);
                break;
            }
            assert!(files(&home, &home.project) == after && !output.status.success(), "at {at}");
        }
    }

    fn a_file_that_is_edited_after_a_crash_is_not_overwritten() {
        let home = home();
        Agent::acp(&home).does(&home, "echo agent > a.txt; echo agent > b.txt");
        die_in_undo(&home);
        home.write("a.txt", "the user's\n");
        home.ok(&["diff", "1"]);
        let texts = ["a.txt", "a.txt.before-1", "b.txt"].map(|name| home.read(name).unwrap());
        assert_eq!(texts, ["the user's\n", "agent\n", "agent\n"]);
        has(&home.ok(&["export", "1"]), "beside them: a.txt.before-1");
    }

    fn a_file_that_is_put_back_by_hand_after_a_crash_gets_no_twin() {
        let home = home();
        Agent::acp(&home).does(&home, "echo agent | tee a.txt > b.txt; git commit -qam work");
        die_in_undo(&home);
        home.git(&["reset", "-q", "--hard"]);
        home.ok(&["diff", "1"]);
        has(&home.ok(&["export", "1"]), "was taken back");
        assert_eq!(home.git(&["status", "--porcelain"]), "");
    }

    fn a_worktree_that_is_cut_short_leaves_nothing_behind() {
        let home = home();
        // The agent fails at once, so the session is never live for long.
        home.config("[agents.none]\ncommand = ['false']");
        home.ok(&["ls"]);
        let saboteur = Saboteur::new(&home);
        let mut session = 0;
        for (fault, verb) in [(Fault::Kill, "new"), (Fault::FailOnce, "new"), (Fault::Kill, "stop")] {
            for at in (1..).step_by(if verb == "new" { 11 } else { 4 }) {
                session += 1;
                let (id, new) = (session.to_string(), ["new", "-a", "none", "--worktree"]);
                let (_, count) = if verb == "new" {
                    saboteur.run_with(fault, at, &new)
                } else {
                    saboteur.run(&new);
                    saboteur.run(&["wait", &id]);
                    saboteur.run_with(fault, at, &["stop", &id])
                };
                saboteur.run(&["wait", &id]);
                // It gets as far as its agent, in a worktree that is whole.
                saboteur.run(&["resume", &id]);
                saboteur.run(&["wait", &id]);
                let case = format!("{fault:?} at {at} of {verb}: {}", said(&home, &["export", &id]));
                assert!(home.folder(&id).join("b.txt").exists(), "{case}");
                assert!(saboteur.run(&["rm", &id]).status.success(), "{case}");
                assert_eq!(home.git(&["branch"]), "* main", "{case}");
                assert_eq!(home.git(&["worktree", "list"]).lines().count(), 1, "{case}");
                assert_eq!(home.contents(&home.root.join("deck/data/worktrees")), [], "{case}");
                if count < at {
                    assert!(at > 5, "{case}");
                    break;
                }
            }
        }
    }

    fn a_session_is_removed_with_no_room_on_the_disk() {
        let home = home();
        Agent::acp(&home).does(&home, "echo x > x");
        let saboteur = Saboteur::new(&home);
        let (output, _) = saboteur.run_with(Fault::FillDisk, 0, &["rm", "1"]);
        assert!(output.status.success(), "{output:?}");
        let left = home.contents(&home.root.join("deck/data/checkpoints"));
        assert!(left.iter().all(|(path, ..)| path.ends_with("shared")), "{left:?}");
    }
}
