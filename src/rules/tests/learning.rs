use std::sync::Arc;

use super::*;

/// Each line is `y` or `n`, a project's name and a command.
fn lessons(in_force: &[&str], lines: &[&str]) -> Vec<String> {
    let disk = Disk::with(&[]);
    let answered = |line: &&str| Answered {
        requested: Requested::Command { text: line[4..].into(), cwd: None },
        place: Arc::new(disk.place.clone()),
        project: format!("/{}", &line[2..3]).into(),
        was_accepted: line.starts_with('y'),
    };
    let words = |Lesson { rules, accepted }| {
        let patterns: Vec<String> = rules.iter().map(|rule| rule.pattern.to_string()).collect();
        format!("{accepted} {} {:?}", patterns.join(" + "), rules[0].project)
    };
    let answered: Vec<Answered> = lines.iter().map(answered).collect();
    learn(&rules(in_force), &answered).into_iter().map(words).collect()
}

#[test]
fn rules_are_learnt_from_repeated_accepts_in_order_of_use() {
    #[rustfmt::skip]
    let lines = [
        "y a ls", "y b cat x", "y a git log", "y a cargo test | tail", "y a cargo test x", "y a cargo build",
    ];
    assert_eq!(lessons(&[], &lines), ["3 reads None", "2 command \"cargo test\" Some(\"/a\")"]);
    assert_eq!(lessons(&["allow reads true", "allow command cargo"], &lines), [""; 0]);
}

#[test]
fn no_rule_is_learnt_that_would_have_allowed_a_declined_request() {
    let pushes = ["y a git push", "y a git push origin x"];
    let with = |declined| lessons(&[], &[&pushes[..], &[declined]].concat()).len();
    assert_eq!(with("n a git push origin main"), 0);
    assert_eq!(with("n a git push --force"), 1);
    assert_eq!(with("n b git push origin main"), 1);
}
