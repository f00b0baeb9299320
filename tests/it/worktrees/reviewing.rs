//! A review by another agent.

use super::home;
use crate::support::scene::{self, Agent, has};

with_git! {
    fn a_reviewer_only_reads_whatever_the_rules_allow_and_its_findings_go_back() {
        let home = home();
        scene::rule(&home, "allow", "command", "make");
        scene::rule(&home, "allow", "edit", "**");
        let mut author = Agent::in_worktree(&home);
        author.does(&home, "true");
        has(&home.fails(&["review", "1", "-a", "acp"]), "no changes to review");
        author.next_does(&home, "echo 'a bug' > new.txt");

        assert_eq!(home.ok(&["review", "1", "-a", "acp"]), "2");
        let reviewer = Agent::next(&home);
        has(reviewer.prompt["params"]["prompt"][0]["text"].as_str().unwrap(), "+a bug");
        assert_eq!(home.folder("2"), home.folder("1"));
        for (id, line, answer) in [(0, "cat new.txt", "yes"), (1, "make", "no"), (2, "cat new.txt > copy", "no")] {
            reviewer.ask_to_run(id, line);
            assert_eq!(reviewer.answer(id), answer, "{line}");
        }
        let path = home.folder("1").join("new.txt");
        reviewer.ask(3.into(), scene::edit(&home, path.to_str().unwrap(), None, "mended\n"));
        assert_eq!(reviewer.answer(3), "no");
        has(&home.fails(&["set", "2", "mode", "edits"]), "only reads");
        has(&home.fails(&["review", "2", "--send-back"]), "has not ended");

        reviewer.say("new.txt:1 is a bug");
        reviewer.done();
        home.wait("2");
        has(&home.fails(&["review", "1", "--send-back"]), "is no review");
        home.ok(&["review", "2", "--send-back"]);
        has(&author.prompted(), "new.txt:1 is a bug");
    }
}
